"""Telling by a message's punctuation and layout which of it the writer did not say themselves."""

from collections.abc import Sequence

import regex

from memory_service.domain.memory import Span
from memory_service.text.fence_tags import block_spans

_SET_APART = regex.compile(
    r"""
      (?P<fence> ``` | ~~~ | \"\"\" | ''' ) .*? (?: (?P=fence) | \Z )
    | <(?P<tag> [\w-]++ ) [^<>]*+ > .*? (?: </(?P=tag)> | \Z )
    | <!-- .*? (?: --> | \Z ) | /\* .*? (?: \*/ | \Z )
    | \{ .* \}
    | ^ \ *+ (?: [-=_*]{3} | —— | \#{1,6}\  ) .*        # all that is under a rule or a heading
    | ^ (?: \ *+ (?: [>|\#] | // | --\  ) | \t | \ {4} ) [^\n]*+   # quoted, a comment or indented
    """,
    regex.VERBOSE | regex.DOTALL | regex.MULTILINE,
)
_QUOTATION = regex.compile(
    r"""
      ["“„] [^"“”]*+ (?: ["“”] | \Z ) | « [^»]*+ »? | » [^«]*+ « | 「 [^」]*+ 」? | 『 [^』]*+ 』?
    | ` [^`]*+ ` | (?<!\w) ['‘‚] (?=\w) .+? ['’‘] (?!\w)
    """,
    regex.VERBOSE | regex.DOTALL,
)
# A line such as "Dear Ann," or "Best wishes,". A bare "Hi," may be meant for the assistant.
_OF_A_LETTER = regex.compile(r"(?:\A\s*+\S++(?: \S++){1,3}|\n\n\S++(?: \S++){0,3})(?<=,) *+\r?\n")
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}]{1,2}|[\w--[\p{Han}\p{Hiragana}]]+", regex.V1)
_INCHES = regex.compile(r'(?<=\d)"(?![^"]*")')
# Quotation marks around this many words only mention them, as in: Call me "Big Al".
_MENTIONED_WORDS = 2
_PARAGRAPH_BREAK = regex.compile(r"\n\s*\n")
_MOST_AROUND, _MOST_IN_PARAGRAPH = 400, 100


def is_set_apart(text: str, sentence: Span) -> bool:
    """Whether any of the sentence is in a quotation, in code or markup, or in one of our blocks.

    So is all of a letter.
    """
    if _OF_A_LETTER.search(text):
        return True
    spans = [*block_spans(text), *(Span(*match.span()) for match in _SET_APART.finditer(text))]
    words = len(_WORD.findall(sentence.of(text)))
    for match in _QUOTATION.finditer(_INCHES.sub(" ", text)):
        if len(_WORD.findall(match[0])) > min(_MENTIONED_WORDS, words - 1):
            spans.append(Span(*match.span()))
    return any(span.start < sentence.end and sentence.start < span.end for span in spans)


def is_buried(text: str, sentence: Span, alike: Sequence[Span]) -> bool:
    """Whether so much other text surrounds the sentence that it is likely to have been pasted.

    The sentences that are `alike` are not other text. In a long message, a short first or last
    paragraph still counts as the writer's.
    """

    def other_text(start: int, end: int) -> int:
        return (
            end - start - sum(each.end - each.start for each in alike if start <= each.start < end)
        )

    if other_text(0, len(text)) <= _MOST_AROUND:
        return False
    breaks = [match.start() for match in _PARAGRAPH_BREAK.finditer(text.rstrip())]
    outer = [(0, breaks[0]), (breaks[-1], len(text))] if breaks else []
    return not any(
        start <= sentence.start < end and other_text(start, end) <= _MOST_IN_PARAGRAPH
        for start, end in outer
    )
