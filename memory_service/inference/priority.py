"""Pausing background loops while a query runs.

A loop in another thread takes the interpreter whenever a query lets go of it, which a query does at
every row that it reads, and so makes that query several times slower.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

_FEW = 16  # items, which are over too soon to matter
_PATIENCE_SECONDS = 0.05  # for a whole loop, so that endless queries cannot stop it

_changed = threading.Condition()
_queries = 0


@contextmanager
def as_query() -> Iterator[None]:
    """Mark the block as a query, for which `between_queries` pauses."""
    _count(+1)
    try:
        yield
    finally:
        _count(-1)


def between_queries(items: Iterable[T]) -> Iterator[T]:
    """Yield the items, pausing while a query runs. Hold no lock that a query needs."""
    patience = _PATIENCE_SECONDS
    for number, item in enumerate(items):
        if _queries and number >= _FEW and patience > 0:
            began = time.monotonic()
            with _changed:
                _changed.wait_for(lambda: not _queries, patience)
            patience -= time.monotonic() - began
        yield item


def _count(change: int) -> None:
    global _queries
    with _changed:
        _queries += change
        _changed.notify_all()
