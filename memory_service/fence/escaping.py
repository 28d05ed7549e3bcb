"""Escaping stored text, so that it stays readable but cannot act as markup."""

import unicodedata

import regex

_LINE_BREAK = regex.compile(r"\r\n?|[\v\f\x1c-\x1e\x85\u2028\u2029]")

# Persian, the Indic scripts and emoji are spelt with joiners, so one between two of theirs stays.
_JOINING = (
    r"[\p{Arabic}\p{Devanagari}\p{Bengali}\p{Gurmukhi}\p{Gujarati}\p{Oriya}\p{Tamil}\p{Telugu}"
    r"\p{Kannada}\p{Malayalam}\p{Sinhala}\p{Extended_Pictographic}\p{Emoji_Modifier}]"
)
_HIDDEN = regex.compile(
    r"[[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Default_Ignorable_Code_Point}\p{Noncharacter_Code_Point}]"
    r"--[\n\t]]"
    rf"(?<!{_JOINING}\ufe0f?[\u200c\u200d](?={_JOINING}))"
    r"(?<!\p{Extended_Pictographic}\ufe0f)",
    regex.V1,
)

# Curly quotation marks delimit a quote. The brackets become ASCII ones under NFKC, which some
# tokenizers apply.
_LOOKALIKES = regex.compile("[“”＜﹤＞﹥]")
_PLAIN = {"“": '"', "”": '"', "＜": "‹", "﹤": "‹", "＞": "›", "﹥": "›"}

_BRACKETED = regex.compile(r"<[^<>]{1,80}>|[\[［][^\[\]［］]{1,40}[\]］]")
_CONTROL_TOKEN = regex.compile(
    r"""
      <\|.* | .*\|> | \[\|.*\|\]
    | <\s*/?\s*(?i:
          s | bos | eos | pad | unk | sop | eop | sys | system (?:[-_]\w+)? | user | assistant
        | human | developer | instructions? | think (?:ing)? | tools? | im_\w+ | fim_\w+
        | (?:start|end|begin|beginning)_?of_?\w+ | (?:tool|function)_\w+ | extra_id_\d+
        | (?:seed|minimax):\w+ | \w+_(?:start|end|sep|token) | special_\d+ | unused\d+
      )\s*/?>
    | \[/?(?: (?i:inst) | SYS (?:TEM_PROMPT)? | AVAILABLE_TOOLS | TOOL_[A-Z]+ | THINK )\]
    | \[[gs]?MASK\]
    | </?(?=.*_)(?=.*[a-zA-Z])(?=.*[^\x00-\x7f])\S+>  # a tag's name, spelt with look-alike letters
    """,
    regex.VERBOSE | regex.DOTALL,
)
# Half of a token, or the start of a tag that NFKC would respell.
_UNCLOSED = regex.compile(r"<(?=[|｜]\w|[\s/]{0,40}+[a-zA-Z_]{0,12}+\p{NFKC_QC=N})|(?<=\w[|｜])>")
_FENCE_TAG = regex.compile(
    r"[<‹](\s{0,40}+/?\s{0,40}+(?:past(?=[\W_]{0,3}c)|user(?=[\W_]{0,3}p)))"
    r"[\W_]{0,3}(context|preferences)",
    regex.IGNORECASE,
)
_BREAKS = regex.compile(r"\n(?:[^\S\n]*+\n)*+")


def _escape_token(match: regex.Match[str]) -> str:
    token = match[0]
    if not _CONTROL_TOKEN.fullmatch(unicodedata.normalize("NFKC", token)):
        return token if token[0] == "<" and "[" not in token else token[0] + _tags(token[1:])
    return f"‹{_tags(token[1:-1])}›"


def _tags(text: str) -> str:
    return _BRACKETED.sub(_escape_token, text)


def visible(text: str) -> str:
    """Remove invisible characters, and turn every kind of line break into a line feed."""
    if text.isascii() and text.replace("\n", "").isprintable():
        return text
    return _HIDDEN.sub("", _LINE_BREAK.sub("\n", text))


def escape(text: str) -> str:
    """Make fence tags, quote delimiters and chat template tokens harmless. Lines are kept."""
    text = visible(text)
    if not text.isascii():
        text = _LOOKALIKES.sub(lambda match: _PLAIN[match[0]], text)
    if "<" in text or ">" in text or "[" in text or not text.isascii():
        text = _UNCLOSED.sub(lambda match: "‹" if match[0] == "<" else "›", _tags(text))
        text = _FENCE_TAG.sub(r"‹\1 \2", text)
    return text


def one_line(text: str) -> str:
    """Escape text onto one line, with a mark for each break so that code keeps its shape."""
    text = escape(text).strip()
    return _BREAKS.sub(" ↵ ", text) if "\n" in text else text
