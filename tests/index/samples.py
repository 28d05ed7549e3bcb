"""Small points, and short ways to look for them."""

from datetime import UTC, datetime

import numpy as np

from memory_service.domain.filter import Filter
from memory_service.domain.memory import Memory
from memory_service.index.protocol import Point, Search, Stamp

STAMP = Stamp(epoch="first", model="test-model", dimensions=32, analyser="1")
NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)
COMMON = 7  # a term that every point has, unless it is given others
ANYTHING = Filter()


def vector(seed, dimensions=STAMP.dimensions):
    values = np.random.default_rng(seed).standard_normal(dimensions, dtype=np.float32)
    return values / np.linalg.norm(values)


def point(pk, *, space=1, start=0, keywords=None, embedded=True, **fields):
    fields = {"id": f"m{pk}", "kind": "message", "text": "", "created_at": NOON, **fields}
    keywords = {COMMON: 1.0} if keywords is None else keywords
    return Point(space, Memory(pk=pk, **fields), start, keywords, vector(pk) if embedded else None)


def fill(index, points=(), stamp=STAMP):
    with index.replacement(stamp) as writer:
        writer.upsert(points)
    return index


def held(index, spaces=(1,), only=ANYTHING):
    """The memories that a search can find, which must be the same by keyword and by vector."""
    lists = [Search({COMMON: 1.0}, 5000), Search(vector(0), 5000)]
    by_keyword, by_vector = index.search(spaces, only, lists)
    assert sorted(by_keyword.memories) == sorted(by_vector.memories)
    return set(by_keyword.memories.tolist())
