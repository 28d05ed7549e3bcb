"""Measures how far heavy work in one space slows the recalls in another."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, cycle, islice, takewhile
from threading import Event
from typing import TypeVar

import numpy as np

from evals.http_client import ServiceClient
from evals.speed.measurement import Measurement, Reference
from evals.speed.workload import Workload, recall_times

T = TypeVar("T")

_IMPORTED_TURNS = 3000
_LARGE_BYTES = 2_000_000
_INDEXING_SECONDS = 3  # of the large text, which takes far longer in all
_QUERIES = 100
_PAUSE_SECONDS = 0.05  # back to back, the queries would be a load of their own


def beside_a_neighbour(
    work: Workload, api: ServiceClient, space: str, suffix: str = ""
) -> Iterator[Measurement]:
    """Hold the p95 of recalls in `space` against its idle one, during three kinds of work."""
    asked = [(space, query) for query in work.queries(_QUERIES)]
    turns = list(islice(work.bulk(), work.scaled(_IMPORTED_TURNS)))
    words = "\n".join(turn.text for turn in islice(work.bulk(), _LARGE_BYTES // 20)).encode()
    text = words[: work.scaled(_LARGE_BYTES)].decode(errors="ignore")

    def import_turns() -> None:
        api.store("imported", turns)
        api.await_indexed("imported")

    def write_large() -> None:
        api.store("large", [turns[0].model_copy(update={"text": text})])
        time.sleep(_INDEXING_SECONDS * work.size)

    idle = Reference("idle", p95(recall_times(api, asked, _PAUSE_SECONDS)))
    for name, heavy in (
        ("an import", import_turns),
        ("its erasure", lambda: api.erase("imported", wait=True)),
        ("a 2 MB write", write_large),
    ):
        _, times = with_recalls(heavy, api, asked, _PAUSE_SECONDS)
        yield Measurement(f"Recall p95 in {name}{suffix}", "ms", p95(times), idle, "at most", 3)
    api.erase("large", wait=True)


def with_recalls(
    heavy: Callable[[], T], api: ServiceClient, asked: Sequence[tuple[str, str]], pause: float
) -> tuple[T, list[float]]:
    """Do some work while recalls are made, at least one, and give its result and their times."""
    done = Event()
    with ThreadPoolExecutor(1) as pool:
        meanwhile = chain(asked[:1], takewhile(lambda _: not done.is_set(), cycle(asked)))
        times = pool.submit(recall_times, api, meanwhile, pause)
        try:
            result = heavy()
        finally:
            done.set()
    return result, times.result()


def p95(times: Sequence[float]) -> float:
    return float(np.percentile(times, 95))
