"""Turning passages of memories into points for the index, and traits for the ranker."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from memory_service.domain.memory import Memory, Span
from memory_service.index.protocol import Point
from memory_service.inference.embedder import passage_input
from memory_service.inference.priority import between_queries
from memory_service.language.traits import OPENING_CHARS, Chances, judge_passages, pack_traits
from memory_service.text.keywords import passage_vector
from memory_service.worker.block_vectors import BlockVectors

_STATEMENT_CHANCE = 0.35  # low, since a statement that is left out may not be found at all


@dataclass(frozen=True, slots=True)
class Passage:
    """A span of a memory's text, with the `pk` of its space."""

    space: int
    memory: Memory
    span: Span

    @property
    def is_from_a_person(self) -> bool:
        """Whether it is part of a user's turn or of a note."""
        return self.memory.role not in ("assistant", "tool")


def keyword_points(passages: Sequence[Passage]) -> list[Point]:
    """Make a point with keywords alone for each passage."""
    return [
        Point(
            each.space, each.memory, each.span.start, passage_vector(each.span.of(each.memory.text))
        )
        for each in between_queries(passages)
    ]


def embedded_points(
    passages: Sequence[Passage], vectors: BlockVectors
) -> tuple[list[Point], dict[int, int]]:
    """Make a whole point for each passage, and give by `pk` the traits that they show."""
    inputs = [passage_input(each.memory, each.span) for each in passages]
    blocks = {n: each.space for n, each in enumerate(passages) if each.memory.kind == "scratchpad"}
    dense, for_heads = vectors.passages(inputs, blocks)
    judged = [
        n for n, p in enumerate(passages) if p.is_from_a_person or p.span.start < OPENING_CHARS
    ]
    texts = [inputs[n] for n in judged]
    points = [replace(point, dense=dense[n]) for n, point in enumerate(keyword_points(passages))]
    openings: dict[int, list[Chances]] = defaultdict(list)
    for n, chances in zip(judged, judge_passages(texts, for_heads[judged]), strict=True):
        if passages[n].is_from_a_person and chances["statement"] >= _STATEMENT_CHANCE:
            points[n] = replace(points[n], is_statement=True)
        if passages[n].span.start < OPENING_CHARS:
            openings[passages[n].memory.pk].append(chances)
    texts_by_pk = {each.memory.pk: each.memory.text for each in passages}
    return points, {pk: pack_traits(texts_by_pk[pk], some) for pk, some in openings.items()}
