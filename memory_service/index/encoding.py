"""Encoding points and queries for Qdrant, embedded or remote, and decoding its hits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from memory_service.domain.filter import metadata_tags, tag
from memory_service.domain.times import to_micros
from memory_service.index.protocol import Dense, Hits, Point, Search, Sparse

T = TypeVar("T")
Json = dict[str, Any]
Vector = list[float] | dict[str, list[Any]]  # dense, or the `indices` and `values` of a sparse one

DENSE = "dense"
KEYWORDS = "keywords"
# A statement names its tenant again under this key, so that one condition selects a tenant's.
STATEMENT_OF = "statement_of"

_START_BITS = 24
_MEMORY_BITS = 63 - _START_BITS
_LARGEST_WEIGHT = 1e30  # anything larger could overflow a 32-bit score


@dataclass(frozen=True, slots=True)
class ReplacementWriter:
    """Takes the points of an index that is being built."""

    store: Callable[[Sequence[Point]], None]

    def upsert(self, points: Sequence[Point]) -> None:
        self.store(points)


def tenant(space: int, *, scratchpad: bool = False) -> str:
    """Name the tenant that holds a space's points, or its scratchpad's.

    The scratchpad is a tenant of its own so that most searches need one condition. Qdrant tests
    every further condition point by point, which makes a search four times as slow.
    """
    return f"{space}:scratchpad" if scratchpad else str(space)


def tag_number(digest: str) -> int:
    """Turn a tag into an integer, which Qdrant compares twice as fast as a string."""
    return int.from_bytes(bytes.fromhex(digest), signed=True)


def encode_point(point: Point, dimensions: int) -> Json:
    """Encode a point as JSON, or raise `ValueError`.

    Qdrant accepts NaN and can be damaged by a malformed vector, so everything is checked.
    """
    if not (0 <= point.start < 1 << _START_BITS and 0 <= point.memory.pk < 1 << _MEMORY_BITS):
        raise ValueError(f"Memory {point.memory.pk} at character {point.start} is out of range.")
    vectors: dict[str, Vector] = {KEYWORDS: _sparse(point.keywords)}
    if point.dense is not None:
        vectors[DENSE] = _dense(point.dense, dimensions)
    return {
        "id": point.memory.pk << _START_BITS | point.start,
        "vector": vectors,
        "payload": _payload(point),
    }


def encode_search(search: Search, dimensions: int) -> Json:
    """Encode a search as JSON, or raise `ValueError`."""
    if search.limit < 1:
        raise ValueError(f"A search's limit must be at least 1, not {search.limit}.")
    if isinstance(search.vector, np.ndarray):
        return {"using": DENSE, "query": _dense(search.vector, dimensions), "limit": search.limit}
    return {"using": KEYWORDS, "query": _sparse(search.vector), "limit": search.limit}


def decode_hits(point_ids: Sequence[int], point_scores: Sequence[float]) -> Hits:
    """Turn Qdrant's ids and scores into a ranked list.

    Ties go to the older point, so that the order does not depend on Qdrant's storage.
    """
    ids = np.asarray(point_ids, dtype=np.int64)
    scores = np.asarray(point_scores, dtype=np.float32)
    order = np.lexsort((ids, -scores))
    ids = ids[order]
    return Hits(ids >> _START_BITS, ids & ((1 << _START_BITS) - 1), scores[order])


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """Cut a sequence into runs of at most `size` items."""
    return (items[first : first + size] for first in range(0, len(items), size))


def _payload(point: Point) -> Json:
    space, memory = point.space, point.memory
    shared = _shared_tags(
        kind=memory.kind, session=memory.session, role=memory.role, agent=memory.agent
    )
    tags = [tag("memory", memory.id), *shared, *metadata_tags(memory.metadata)]
    owner = tenant(space, scratchpad=memory.kind == "scratchpad")
    return {
        "tenant": owner,
        **({STATEMENT_OF: owner} if point.is_statement else {}),
        "tags": sorted(set(map(tag_number, tags))),
        "memory": memory.pk,
        "created": to_micros(memory.created_at),
        "seq": memory.seq or 0,
    }


@lru_cache(maxsize=64)
def _shared_tags(**values: str | None) -> Sequence[str]:
    return [tag(name, value) for name, value in values.items() if value is not None]


def _dense(vector: Dense, dimensions: int) -> list[float]:
    if vector.shape != (dimensions,):
        raise ValueError(f"The index holds vectors of {dimensions} numbers, not {vector.shape}.")
    if not 0.98 < float(vector @ vector) < 1.02:
        raise ValueError("A dense vector must be finite and of unit length.")
    values: list[float] = vector.tolist()
    return values


def _sparse(vector: Sparse) -> Vector:
    terms = sorted(map(int, vector))
    weights = [float(vector[term]) for term in terms]
    if terms and not (terms[0] >= 0 and terms[-1] < 1 << 32):
        raise ValueError("A term id must be an unsigned 32-bit integer.")
    if not all(abs(weight) < _LARGEST_WEIGHT for weight in weights):
        raise ValueError("A term's weight must be finite.")
    return {"indices": terms, "values": weights}
