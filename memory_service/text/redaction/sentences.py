"""Finding a secret that is told in a sentence, in many languages.

The form is a name, what it is for, a word such as "is", and the value: "the password for the wifi
is hunter2". A plain word there is far more often a remark ("is wrong") than a password, so the
value has to be quoted, look like a password, or be in another script than the sentence.
"""

import re
from collections.abc import Iterator

from memory_service.text.redaction import names, values
from memory_service.text.redaction.names import SecretName
from memory_service.text.redaction.spans import SensitiveSpan, folded, words_before

_OF = (
    r"for|of|on|at|to|für|vom|von|zum|del?|du|des|pour|para|d[aoi]|della|per|voor|van|för|till?"
    r"|dla|от|для|від|của|untuk|saya|mea|mitt|moje|μου|שלי"
)
_IS = (
    r"is|was|will be|ist|lautet|war|es|era|est|c['’]est|[éè]|är|er|jest|je|este|είναι|это|це|là"
    r"|adalah|هي|هو|היא|[—–→-]|->"
)
_NOW = r"now|still|just|actually|jetzt|nun|übrigens|ahora|maintenant|agora|ora|nu|теперь"
_UNSPACED_IS = r"(?:就?是|(?:修?改|设置?|設置?|重置|换)?[为為成]|[はがを는은가를]|คือ)"
_MADE = r"(?: is| was)? (?:generated|created)"
_LINK = re.compile(
    rf"(?!{_MADE} )"
    rf"(?:\*\*)?(?: (?:{_OF})(?: (?!and |but |und |y |et )[\w.@'’-]{{1,30}}+){{0,4}}?)??"
    rf"(?:(?:(?: (?:{_IS}|(?P<to>to|auf|на)|(?<=salasana )on|(?<=salasanani )on)|['’]s)"
    rf"(?: (?:{_NOW}))?(?=[ :])| ?{_UNSPACED_IS})(?: ?[:：])?|[ \xa0]?[:：](?<![a-z]:))"
    r"[ \xa0]{0,3}+(?P<new_line>(?<=[:：])\s{1,6}+)?"
)
# A colon after the purpose, or at the line's end. `assignments` reads one right after the name.
_PURPOSE = re.compile(
    rf"(?:{_MADE})?"
    rf"(?: (?:{_OF})(?: [\w.@'’-]{{1,30}}+){{1,4}}+|(?: [а-яё]{{2,20}}+){{1,2}}+): {{1,3}}+"
    r"|: {0,3}\r?\n\s{0,6}"
)
_VALUE = re.compile(
    r"""(?:["'`„“‘«「『]|\*\*)[ \xa0]?(?P<quoted>[^\s"'`“”‘’»」』),][^\n"'`“”’»」』]{0,127}?)"""
    r"""[ \xa0]?(?:["'`“”’»」』]|\*\*)(?![A-Za-z0-9])"""
    rf"""|(?P<bare>[^\s"'`\\{values.ENDS_VALUE}]{{1,128}}+)"""
)
_REST = re.compile(rf"""[^\s"'`\\{values.ENDS_VALUE}]*+""")
_SENTENCE_END = re.compile(
    r"[.,;!)]?[ \t]*(?:\r?\n|\Z)|[.,;] |[，。；！]|で[すし]|입니|이?[에예]요| है"
)
_LINE_END = re.compile(r"[ \t]*(?:\r?\n|\Z)")
_SHORT_NAMES = ("pw", "pwd", "mdp", "clave")
_IN_CODE = re.compile(
    r"(?:\$|\{\{ ?|<%= ?|\S:| -[\w-]*)[\w.>-]*$"
)  # the name is a variable's or a flag's
_CHANGED = re.compile(r"chang|set|updat")
# An operator, a path, a flag, an assignment, an address, or a shell's prompt.
_OTHER_SYNTAX = re.compile(r"[=/|-]|[a-z_]+=|[^@]+@[\w-]+\.[a-z.]+$|.*:~?\S*\$$")
_JOINED_WORDS = re.compile(r"(?:[A-Z][a-z]{2,}){2,}!?|[a-z]{4,}(?:-[a-z]{4,}){2,}")


def told_secrets(text: str) -> Iterator[SensitiveSpan]:
    """Find the values in "my password is ...", "пароль ..." and "密码是..."."""
    lowered, done = folded(text), 0
    for name in names.secret_names(text):
        if name.start < done or not (name.certain or name.kind == "password"):
            continue
        if span := _linked(text, lowered, name) or _adjacent(text, name):
            done = span.end
            yield span


def _linked(text: str, lowered: str, name: SecretName) -> SensitiveSpan | None:
    """Find the value that a word such as "is", or a colon, links to the name."""
    link = _LINK.match(lowered, name.end) or _PURPOSE.match(lowered, name.end)
    found = link and _VALUE.match(text, link.end())
    if not link or not found:
        return None
    if lowered.endswith(f"column {name.whole.lower()}", 0, name.end):
        return None  # SQL's COMMENT ON COLUMN users.password IS '...'
    is_english_to = link.groupdict().get("to") == "to" and not lowered.startswith("has", name.start)
    if is_english_to and not _CHANGED.search(words_before(lowered, name.start)):
        return None  # "send the password to ann2". In Polish, "to" is "is".
    if "\n" in link[0] and not _LINE_END.match(text, found.end()):
        return None
    span = _span(text, found, name.kind)
    value = text[span.start : span.end]
    if found["quoted"] or name.is_pin:
        is_code = found[0][0] == "`" and re.fullmatch(
            r"[A-Za-z]+(?:[._][A-Za-z]+)+(?:\(\))?", value
        )
        is_secret = names.is_secret(name, value) and not values.is_technical(value)
        return span if is_secret and not is_code else None
    if _looks_secret(name, value):
        return span
    # A short number, words joined up, or a word in another script: if the sentence ends there.
    other_script = value.isascii() and value.isalnum() and text[name.start] > "\u036f"
    plain = value.isdecimal() or other_script or _JOINED_WORDS.fullmatch(value)
    if plain and len(value) >= 4 and name.kind == "password" and name.certain:
        is_last = _SENTENCE_END.match(text, span.end) and not values.is_technical(value)
        return span if is_last and names.is_secret(name, value) else None
    return None


def _adjacent(text: str, name: SecretName) -> SensitiveSpan | None:
    """Find the value that directly follows the name, as in "log in with password hunter2"."""
    end = name.end
    if _IN_CODE.search(words_before(text, name.start)):
        return None
    gap = next((gap for gap in (" | ", " ", "\t") if text.startswith(gap, end)), "")
    if not (gap or text[end - 1] > "\u0dff") or not (found := _VALUE.match(text, end + len(gap))):
        return None
    span = _span(text, found, name.kind)
    value = text[span.start : span.end]
    if name.kind != "password" or name.is_pin:
        return span if values.is_generated(value) and _looks_secret(name, value) else None
    if name.whole.endswith("passwd") or not (name.certain or name.whole.lower() in _SHORT_NAMES):
        return None  # commands such as `passwd` and `htpasswd` take a user's name
    if found["quoted"] and values.is_random(value):
        return span if _looks_secret(name, value) else None
    if value.isdecimal() and not _SENTENCE_END.match(text, span.end):
        return None
    return span if _looks_secret(name, value) and re.search(r"[\d!@#$%&*]", value) else None


def _span(text: str, found: re.Match[str], kind: str) -> SensitiveSpan:
    if found["quoted"]:
        return SensitiveSpan(*found.span("quoted"), kind)
    start, end = found.span()
    if end - start == 128 and values.is_generated(found[0]) and (rest := _REST.match(text, end)):
        end = rest.end()
    return SensitiveSpan(start, start + len(text[start:end].rstrip(".,;:)}")), kind)


def _is_dotted(value: str) -> bool:
    """Say whether a value is a password with a dot in it, such as `Summer.time24`."""
    return bool(re.fullmatch(r"[^\W_]+\.[^\W_]*\d[^\W_]*!?", value))


def _looks_secret(name: SecretName, value: str) -> bool:
    value = value[:128]
    if not values.is_random(value) or values.is_technical(value):
        return False
    if _OTHER_SYNTAX.match(value) or (values.is_expression(value) and not _is_dotted(value)):
        return False
    if re.fullmatch(r"[A-Za-z]+(?:-[A-Za-z]+)+|[\d,.]*,[\d,.]*", value):
        return False  # "JWT-based", "10,000"
    return names.is_secret(name, value)
