"""Cutting a text into passages that the embedding model sees whole."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from memory_service.domain.memory import Span
from memory_service.text.blocks import block_spans

# A chat turn often carries its fact in one aside, which a small passage keeps from being averaged
# away. A document gets larger passages, which cost fewer points.
_SHORT_TEXT_CHARS = 1000
_SHORT_TOKENS = 24
_LONG_TOKENS = 96
_MAX_CHARS_PER_TOKEN = 6

_BOUNDARIES = (  # the strongest first; a passage ends where a match does
    re.compile(r"\n[ \t\r]*\n|\n(?=```|#{1,6} )"),
    re.compile(r"\n(?=\S)|(?<!\d)[.!?…]+[\"'”’)\]]*\s|[。！？।؟]"),
    re.compile(r"\n|[.,;:]\s|[，、；]|[}\]],"),
    re.compile(r"\s"),
    re.compile(r"\W"),
)
_VISIBLE = re.compile(r"\S")


@dataclass(frozen=True, slots=True)
class Chunker:
    """`token_starts` gives the character offset of each of the model's tokens in a text.

    No passage has more than `max_tokens` of them.
    """

    token_starts: Callable[[str], Sequence[int]]
    max_tokens: int

    def spans(self, text: str, start: int = 0) -> Iterator[Span]:
        """The passages from `start` on, leaving out only white space and posted-back blocks."""
        target = _SHORT_TOKENS if len(text) <= _SHORT_TEXT_CHARS else _LONG_TOKENS
        most = min(target * 3 // 2, self.max_tokens)
        for block in (*block_spans(text), Span(len(text), len(text))):
            while first := _VISIBLE.search(text, start, max(start, block.start)):
                start = first.start()
                passage = self._first_passage(text, Span(start, block.start), most).rstrip()
                yield Span(start, start + len(passage))
                start += len(passage)
            start = max(start, block.end)

    def _first_passage(self, text: str, within: Span, most: int) -> str:
        window = text[within.start : min(within.end, within.start + most * _MAX_CHARS_PER_TOKEN)]
        starts = self.token_starts(window)
        if len(starts) > most:
            window = window[: max(1, starts[most])]
        elif within.start + len(window) == within.end:
            return window
        ideal = len(window) * 2 // 3
        for boundary in _BOUNDARIES:
            if ends := [match.end() for match in boundary.finditer(window, len(window) // 3)]:
                return window[: min(ends, key=lambda end: abs(end - ideal))]
        return window
