"""Picking the best candidates, each text once, and the part of each to quote."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from memory_service.domain.memory import Memory, Span
from memory_service.language.sentences import LONGEST_SENTENCE
from memory_service.retrieval.evidence import Evidence, Values
from memory_service.retrieval.index_lists import IndexLists
from memory_service.store import candidates, pieces
from memory_service.store.database import Transaction
from memory_service.store.tool_names import with_tool_names
from memory_service.text.fence_tags import block_spans

LEADERS = 3  # the first results, which show whether the space has an answer at all
_QUOTE_CHARS = 1000
_AS_GOOD = 2.5  # a repeat that scores within this of the best one is as good


@dataclass(frozen=True, slots=True)
class Excerpt:
    """The `span` of a memory to quote, which holds the passage that matched, its `core`."""

    memory: Memory
    span: Span
    core: Span


@dataclass(frozen=True, slots=True)
class Selected:
    """A candidate that was picked. `place` is its column in the evidence.

    After reranking, `verdict` is the reranker's score, and `boost` what that added to
    `raw_score`, the weighted sum of its signals.
    """

    excerpt: Excerpt
    place: int
    raw_score: float
    verdict: float = 0.0
    boost: float = 0.0


def select(tx: Transaction, evidence: Evidence, raw_scores: Values, count: int) -> list[Selected]:
    """Read the `count` best candidates, passing over repeats and any that were just erased."""
    results: dict[tuple[str | None, str], Selected] = {}
    order = _without_repeats(evidence, raw_scores)
    while page := list(islice(order, count - len(results))):
        pks = [int(evidence.candidates.pk[place]) for place, _ in page]
        excerpts = _read_excerpts(tx, pks, evidence.lists)
        for pk, (place, rank) in zip(pks, page, strict=True):
            if excerpt := excerpts.get(pk):
                # Texts that differ can still have the same passage to offer.
                words = " ".join(excerpt.span.of(excerpt.memory.text).casefold().split())
                results.setdefault((excerpt.memory.name, words), Selected(excerpt, place, rank))
    return list(results.values())


def _without_repeats(evidence: Evidence, raw_scores: Values) -> Iterator[tuple[int, float]]:
    """Yield the candidates' places and raw scores, best first.

    Of a speaker's repeats the latest stands for them all, since a fact may have changed and
    changed back.
    """
    rows = evidence.candidates
    seen: set[tuple[int, str | None]] = set()
    for place in np.lexsort((-rows.pk, -raw_scores)).tolist():
        digest, name = rows.digest[place], rows.name[place]
        if (digest, name) not in seen:
            seen.add((digest, name))
            repeats = (
                other
                for other in np.flatnonzero(rows.digest == digest).tolist()
                if rows.name[other] == name and raw_scores[other] >= raw_scores[place] - _AS_GOOD
            )
            yield max(repeats, key=lambda n: (rows.micros[n], rows.pk[n])), float(raw_scores[place])


def _read_excerpts(tx: Transaction, pks: Sequence[int], lists: IndexLists) -> dict[int, Excerpt]:
    """Read the part of each memory to quote: a short text whole, a long one's best passage."""
    excerpts = {}
    for pk, outline in pieces.without_long_texts(tx, pks).items():
        memory = with_tool_names(tx, outline)
        if memory.size <= _QUOTE_CHARS and not block_spans(memory.text):
            whole = Span(0, memory.size)
            excerpts[pk] = Excerpt(memory, whole, whole)
            continue
        start = _best_start(pk, lists)
        if near := candidates.passages_near(tx, pk, start, _QUOTE_CHARS):
            # Defusing reads the whole of any sentence that a quote touches.
            around = Span(near[0].start - LONGEST_SENTENCE, near[-1].end + LONGEST_SENTENCE)
            memory = pieces.with_piece(tx, memory, around)
            near = [passage.moved(-memory.unread_before) for passage in near]
            excerpts[pk] = _widened(memory, near, (start or 0) - memory.unread_before)
    return excerpts


def _best_start(pk: int, lists: IndexLists) -> int | None:
    """Find where a memory's best passage starts. None if it is only a hit's neighbour."""
    votes: dict[int, float] = defaultdict(float)
    share = 1 / max(1, len(lists.terms))
    voters = [
        (lists.dense, 1.0),
        (lists.statements, 0.5),
        (lists.keywords, 1.0),
        (lists.dated, 0.5),
    ]
    by_meaning = (lists.dense, lists.statements, lists.dated)
    for hits, weight in voters + [(hits, share) for hits in lists.terms]:
        places = np.flatnonzero(hits.memories == pk)
        if len(places):
            floor = hits.scores[-1] if any(hits is each for each in by_meaning) else 0
            values = (hits.scores[places] - floor) / ((hits.scores[0] - floor) or 1)
            for start, value in zip(hits.starts[places].tolist(), values.tolist(), strict=True):
                votes[start] += weight * value
    return max(votes, key=votes.__getitem__, default=None)


def _widened(memory: Memory, passages: Sequence[Span], start: int) -> Excerpt:
    """Widen a passage by those after and then before it, but not across a posted-back block."""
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
