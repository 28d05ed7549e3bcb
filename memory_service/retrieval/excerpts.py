"""Which part of each memory to quote."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from memory_service.domain.memory import Memory, Span
from memory_service.retrieval.lists import Lists
from memory_service.store import candidates, memories
from memory_service.store.database import Transaction
from memory_service.text.fence_tags import block_spans

_QUOTE_CHARS = 1000


@dataclass(frozen=True, slots=True)
class Excerpt:
    """The `span` to quote holds the passage that matched, its `core`."""

    memory: Memory
    span: Span
    core: Span


def read_excerpts(tx: Transaction, pks: Sequence[int], lists: Lists) -> dict[int, Excerpt]:
    """A short text whole; of a long one, its best passage. Any just erased are left out."""
    loaded = memories.by_pks(tx, pks)
    starts = {
        pk: _best_start(pk, lists)
        for pk, memory in loaded.items()
        if len(memory.text) > _QUOTE_CHARS or block_spans(memory.text)
    }
    ranges = {
        pk: Span(0, len(loaded[pk].text))
        if start is None
        else Span(start - _QUOTE_CHARS, start + _QUOTE_CHARS)
        for pk, start in starts.items()
    }
    near = candidates.passages_within(tx, ranges)
    excerpts = {}
    for pk, memory in loaded.items():
        if pk not in starts:
            whole = Span(0, len(memory.text))
            excerpts[pk] = Excerpt(memory, whole, whole)
        elif near[pk]:
            excerpts[pk] = _widened(memory, near[pk], starts[pk] or 0)
    return excerpts


def _best_start(pk: int, lists: Lists) -> int | None:
    """None for a memory that is a candidate only for the sake of its neighbour."""
    votes: dict[int, float] = defaultdict(float)
    share = 1 / max(1, len(lists.terms))
    voters = [(lists.dense, 1.0), (lists.keywords, 1.0), (lists.dated, 0.5)]
    for hits, weight in voters + [(hits, share) for hits in lists.terms]:
        places = np.flatnonzero(hits.memories == pk)
        if len(places):
            floor = hits.scores[-1] if hits is lists.dense or hits is lists.dated else 0
            values = (hits.scores[places] - floor) / ((hits.scores[0] - floor) or 1)
            for start, value in zip(hits.starts[places].tolist(), values.tolist(), strict=True):
                votes[start] += weight * value
    return max(votes, key=votes.__getitem__, default=None)


def _widened(memory: Memory, passages: Sequence[Span], start: int) -> Excerpt:
    """Grow by the passages after it and then those before, but never across a posted-back block."""
    place = max(0, bisect_right(passages, start, key=lambda passage: passage.start) - 1)
    span = core = passages[place]
    for side in (passages[place + 1 :], passages[:place][::-1]):
        for other in side:
            wider = Span(min(span.start, other.start), max(span.end, other.end))
            gap = Span(min(span.end, other.end), max(span.start, other.start))
            if wider.end - wider.start > _QUOTE_CHARS or gap.of(memory.text).strip():
                break
            span = wider
    return Excerpt(memory, span, core)
