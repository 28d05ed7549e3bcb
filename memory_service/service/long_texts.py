"""Reading a long text in parts: a range of it, or the lines that hold a string."""

from dataclasses import dataclass

from memory_service.domain.memory import Memory, Span
from memory_service.domain.recall import Found
from memory_service.fence.block import show

_AROUND_A_MATCH = 200
_MOST_MATCHES = 100
_TOKENS_A_CHARACTER, _FENCE_TOKENS = 6, 200  # generous: `limit` is what bounds a read


@dataclass(frozen=True, slots=True)
class MatchedLine:
    span: Span
    line: int


@dataclass(frozen=True, slots=True)
class TextExtract:
    """Some `spans` of a memory, and the same words inside the fence as `context`.

    `next` is the offset from which to read on, or None at the end.
    """

    spans: tuple[Span, ...]
    context: str
    next: int | None
    matches: tuple[MatchedLine, ...] = ()


def read_range(memory: Memory, offset: int, limit: int) -> TextExtract:
    """Extract `limit` characters from `offset` on."""
    size = len(memory.text)
    span = Span(min(offset, size), min(offset + limit, size))
    return TextExtract((span,), _fenced(memory, [span]), span.end if span.end < size else None)


def grep(memory: Memory, needle: str, offset: int, limit: int) -> TextExtract:
    """Extract the lines from `offset` on that hold `needle`, up to about `limit` characters."""
    text, matches = memory.text, list[MatchedLine]()
    line, counted = 1, 0
    while (at := text.find(needle, offset)) >= 0 and limit > 0 and len(matches) < _MOST_MATCHES:
        span = _line_around(text, Span(at, at + len(needle)))
        line, counted = line + text.count("\n", counted, at), at
        matches.append(MatchedLine(span, line))
        # On a clipped line, the next match may straddle the end of what was shown.
        offset = max(at + len(needle), span.end - len(needle) + 1)
        limit -= span.end - span.start
    spans = [match.span for match in matches]
    return TextExtract(
        tuple(spans), _fenced(memory, spans), at if at >= 0 else None, tuple(matches)
    )


def _line_around(text: str, hit: Span) -> Span:
    low, high = max(0, hit.start - _AROUND_A_MATCH), min(len(text), hit.end + _AROUND_A_MATCH)
    line_end = text.find("\n", hit.end, high)
    return Span(max(low, text.rfind("\n", low, hit.start) + 1), high if line_end < 0 else line_end)


def _fenced(memory: Memory, spans: list[Span]) -> str:
    found = [Found(memory=memory, span=span, score=1) for span in spans if span.end > span.start]
    room = sum(_FENCE_TOKENS + _TOKENS_A_CHARACTER * (span.end - span.start) for span in spans)
    return show(found, max_tokens=room + _FENCE_TOKENS).text
