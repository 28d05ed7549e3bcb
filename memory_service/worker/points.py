"""Turning passages of memories into points for the index."""

from collections.abc import Sequence
from dataclasses import dataclass

from memory_service.domain.memory import Memory, Span
from memory_service.index.protocol import Point
from memory_service.inference.embedder import Embedder, passage_input
from memory_service.inference.priority import between_queries
from memory_service.text.keywords import passage_vector


@dataclass(frozen=True, slots=True)
class Passage:
    """A span of a memory's text, with the `pk` of its space."""

    space: int
    memory: Memory
    span: Span


def points(passages: Sequence[Passage], embedder: Embedder | None) -> list[Point]:
    """Make a point for each passage. With no embedder, the points have keywords alone."""
    dense = None
    if embedder is not None and passages:
        dense = embedder.passages([passage_input(each.memory, each.span) for each in passages])
    return [
        Point(
            space=each.space,
            memory=each.memory,
            start=each.span.start,
            keywords=passage_vector(each.span.of(each.memory.text)),
            dense=None if dense is None else dense[number],
        )
        for number, each in enumerate(between_queries(passages))
    ]
