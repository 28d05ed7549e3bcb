"""Cutting a text into passages that the embedding model sees whole."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from memory_service.domain.memory import Span
from memory_service.text.fence_tags import block_spans

# A chat turn often carries its fact in one aside, which a small passage keeps from being averaged
# away. A document gets larger passages, which cost fewer points.
_SHORT_TEXT_CHARS = 1000
_SHORT_TOKENS = 36  # at most; a cut aims at two thirds of this
_LONG_TOKENS = 144
_MAX_CHARS_PER_TOKEN = 6

_BOUNDARIES = (  # the strongest first; a passage ends where a match does
    re.compile(r"\n[ \t\r]*\n|\n(?=```|#{1,6} )"),
    re.compile(r"\n(?=\S)|(?<!\d)[.!?…]+[\"'”’)\]]*\s|[。！？।؟]"),
    re.compile(r"\n|[.,;:]\s|[，、；]|[}\]],"),
    re.compile(r"\s"),
)
_LAST_RESORT = re.compile(r"\W")
_VISIBLE = re.compile(r"\S")


@dataclass(frozen=True, slots=True)
class Chunker:
    """Cuts texts into passages of at most `max_tokens` tokens, at the strongest boundary near.

    `token_starts` gives the character offset of each of the model's tokens in a text.
    """

    token_starts: Callable[[str], Sequence[int]]
    max_tokens: int

    def spans(self, text: str, start: int = 0) -> Iterator[Span]:
        """Yield the passages from `start` on. Only white space and fenced blocks are left out."""
        return _spans(text, start, self._first_passage)

    def keyword_spans(self, text: str, start: int = 0) -> Iterator[Span]:
        """Yield passages as `spans` does, but leave a short text whole, which needs no tokens.

        Each of these begins where one of the `spans` does.
        """
        return _spans(text, start, _all_of if is_short(text) else self._first_passage)

    def _first_passage(self, text: str, rest: Span) -> str:
        """Cut the first passage from `rest`, at a boundary if there is one.

        A larger passage is better than a cut through a hash or a path.
        """
        sizes = (_SHORT_TOKENS, _LONG_TOKENS) if is_short(text) else (_LONG_TOKENS,)
        for size in sizes:
            window = self._window(text, rest, min(size, self.max_tokens))
            if len(window) == rest.end - rest.start:
                return window
            for boundary in _BOUNDARIES:
                if passage := _cut(window, boundary):
                    return passage
        return _cut(window, _LAST_RESORT) or window

    def _window(self, text: str, rest: Span, tokens: int) -> str:
        window = text[rest.start : min(rest.end, rest.start + tokens * _MAX_CHARS_PER_TOKEN)]
        starts = self.token_starts(window)
        return window[: max(1, starts[tokens])] if len(starts) > tokens else window


def is_short(text: str) -> bool:
    """Say whether a text is the size of a chat turn, rather than of a document."""
    return len(text) <= _SHORT_TEXT_CHARS


def _spans(text: str, start: int, first_passage: Callable[[str, Span], str]) -> Iterator[Span]:
    for block in (*block_spans(text), Span(len(text), len(text))):
        while first := _VISIBLE.search(text, start, max(start, block.start)):
            rest = Span(first.start(), block.start)
            start = rest.start + len(first_passage(text, rest).rstrip())
            yield Span(rest.start, start)
        start = max(start, block.end)


def _all_of(text: str, rest: Span) -> str:
    return rest.of(text)


def _cut(window: str, boundary: re.Pattern[str]) -> str:
    """Cut the window at the boundary nearest to two thirds of it. Return "" if it has none."""
    ends = (match.end() for match in boundary.finditer(window, len(window) // 3))
    return window[: min(ends, key=lambda end: abs(end - len(window) * 2 // 3), default=0)]
