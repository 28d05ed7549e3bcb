"""Cutting a text into sentences, in any script."""

from collections.abc import Iterator

import regex

from memory_service.domain.memory import Span

LONGEST_SENTENCE = 600

_CLOSERS = r"""["'”’»)\]*_」』）]*+"""
# A full stop ends nothing after an initial, "e.g", a title such as "Dr" or a list's number.
_ABBREVIATED = r"(?:(?:^|[\s(.])\p{L}|\b(?:Mrs?|Ms|Dr|Dra|Prof|Sra?|St|Mme|vs)|(?:^|\n)\ *\d\d?)"
_END = regex.compile(
    rf"""
      (?: (?<!{_ABBREVIATED})\. | [!?…] ) [.!?…]{{0,8}}+ {_CLOSERS} (?=\s)
    | [\p{{Sentence_Terminal}}--[.!?]]++ {_CLOSERS}  # those of other scripts need no space
    | (?<=[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}]) [!?]++ {_CLOSERS}
    | (?P<gap> [\n\r\v\f\x85\u2028\u2029] | (?:\\[rn])++
        | (?<!\\)" (?: ,\ ?" | :\ ?\[?" | [}}\]]++ ) | [{{\[]++"  # around the strings of JSON
        | ",\ ?(?=[{{\[]) )
    """,
    regex.VERBOSE | regex.V1,
)
_TRIMMED = regex.compile(r"\S(?:.*\S)?", regex.DOTALL)
_LAST_PAUSES = (regex.compile(r"(?r)[,;:]\s|[，、；]"), regex.compile(r"(?r)\s"))
_LETTER = regex.compile(r"\p{L}")


def sentence_spans(text: str, within: Span | None = None) -> list[Span]:
    """The sentences of a text, or of a span of it, in order. Stretches with no letter are skipped.

    A sentence ends at its punctuation, at a line's end, or with the JSON string that holds it.
    One that runs on for hundreds of characters is cut at a pause.
    """
    start, end = within or (0, len(text))
    stretches = []
    for mark in _END.finditer(text, start, end):
        stretches.append(Span(start, mark.start() if mark["gap"] else mark.end()))
        start = mark.end()
    stretches.append(Span(start, end))
    pieces = (piece for stretch in stretches for piece in _bounded(text, stretch))
    return [trimmed(text, piece) for piece in pieces if _LETTER.search(text, *piece)]


def trimmed(text: str, span: Span) -> Span:
    """The span without the white space at its ends."""
    match = _TRIMMED.search(text, *span)
    return Span(*match.span()) if match else Span(span.start, span.start)


def _bounded(text: str, stretch: Span) -> Iterator[Span]:
    start, end = stretch
    while end - start > LONGEST_SENTENCE:
        limit = start + LONGEST_SENTENCE
        pauses = (each.search(text, limit - LONGEST_SENTENCE // 2, limit) for each in _LAST_PAUSES)
        cut = next((pause.end() for pause in pauses if pause), limit)
        yield Span(start, cut)
        start = cut
    yield Span(start, end)
