"""Making background work give way to queries: for the interpreter, and for the cores.

A loop in another thread takes the interpreter whenever a query lets go of it, which a query does at
every row that it reads, and so makes that query several times slower. A low priority in the
operating system would give way to every other program too, and a busy machine would starve it.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_FEW = 16  # items, which are over too soon to matter
_PATIENCE_SECONDS = 0.05

_changed = threading.Condition()
_queries = _cores_in_use = 0
_no_queries = threading.Event()
_no_queries.set()
_in_query = ContextVar("in_query", default=False)


@contextmanager
def as_query() -> Iterator[None]:
    """Mark the block as a query, to which background work gives way. Blocks may nest."""
    if _in_query.get():
        yield
        return
    mark = _in_query.set(True)
    _count(+1)
    try:
        yield
    finally:
        _count(-1)
        _in_query.reset(mark)


def between_queries(items: Iterable[T]) -> Iterator[T]:
    """Yield the items, pausing while a query runs. Hold no lock that a query needs.

    Under endless queries the loop pauses and runs for equal times.
    """
    runs_until = 0.0
    for number, item in enumerate(items):
        may_pause = _queries and number >= _FEW and time.monotonic() > runs_until
        if may_pause and not wait_for_queries(_PATIENCE_SECONDS):
            runs_until = time.monotonic() + _PATIENCE_SECONDS
        yield item


def wait_for_queries(seconds: float) -> bool:
    """Wait until no query runs. Give False if one still does after `seconds`."""
    return _no_queries.wait(seconds)


def is_only_work() -> bool:
    """Whether at most one query is running, and no batch of passages."""
    return _queries <= 1 and not _cores_in_use


@contextmanager
def spare_core(cores: int) -> Iterator[None]:
    """Wait for one of the `cores` that no query needs. There is always at least one."""
    global _cores_in_use
    with _changed:
        _changed.wait_for(lambda: _cores_in_use < max(1, cores - _queries))
        _cores_in_use += 1
    try:
        yield
    finally:
        with _changed:
            _cores_in_use -= 1
            _changed.notify_all()


def _count(change: int) -> None:
    global _queries
    with _changed:
        _queries += change
        if _queries:
            _no_queries.clear()
        else:
            _no_queries.set()
        if change < 0:
            _changed.notify_all()
