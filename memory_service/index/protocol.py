"""The interface of an index, and the values that pass through it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from memory_service.domain.filter import Filter
from memory_service.domain.memory import Memory

Dense = NDArray[np.float32]  # of unit length
Sparse = Mapping[int, float]  # an unsigned 32-bit term id, and its weight


@dataclass(frozen=True, slots=True)
class Stamp:
    """What an index was built with. `epoch` is random, and ties it to the database that fed it."""

    epoch: str
    model: str
    dimensions: int
    analyser: str


@dataclass(frozen=True, slots=True)
class Point:
    """The passage of `memory` that begins at character `start`, which is below 2**24.

    Only vectors, numbers and hashes of the memory's filter values reach Qdrant.
    """

    space: int
    memory: Memory
    start: int
    keywords: Sparse
    dense: Dense | None = None
    is_statement: bool = False


@dataclass(frozen=True, slots=True)
class Search:
    """One ranked list to fetch. A sparse query is weighted by IDF within the searched spaces."""

    vector: Dense | Sparse
    limit: int
    only_statements: bool = False


class Hits(NamedTuple):
    """One ranked list, best first, as columns: memory `pk`s, passage starts and scores."""

    memories: NDArray[np.int64]
    starts: NDArray[np.int64]
    scores: NDArray[np.float32]


class IndexWriter(Protocol):
    """The part of an index that takes points."""

    def upsert(self, points: Sequence[Point]) -> None:
        """Store the points durably, each replacing any with the same memory and start."""


class Index(IndexWriter, Protocol):
    """Stores and searches the vectors of passages. It is safe to share between threads.

    A call raises `UnavailableError` while Qdrant is down or there is no usable index, and
    `ValueError` for a vector that could damage it.
    """

    def stamp(self) -> Stamp | None:
        """Return what the index was built with, or None if it is missing or will not load."""

    def replacement(self, stamp: Stamp) -> AbstractContextManager[IndexWriter]:
        """Yield an empty index to fill, which replaces this one if the block ends well."""

    def search(self, spaces: Sequence[int], only: Filter, lists: Sequence[Search]) -> list[Hits]:
        """Fetch all the lists in one round trip."""

    def remove(self, memories: Collection[int]) -> None:
        """Remove every point of the memories with these `pk`s."""

    def remove_space(self, space: int) -> None:
        """Remove every point of a space."""

    def compact(self) -> None:
        """Take removed vectors out of the files, while searches and writes go on."""

    def close(self) -> None: ...
