"""Measures a large import: time until it is found, its effect on other recalls, and memory."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from evals.cases import Turn
from evals.errors import EvalError
from evals.http_client import ServiceClient
from evals.local import local_service
from evals.speed.measurement import Measurement, Reference
from evals.speed.neighbours import p95, with_recalls
from evals.speed.workload import Workload, recall_times
from memory_service.settings import Settings

_TURNS = 10_000
_MARKED = 5
_IDLE_QUERIES = 150
_PAUSE_SECONDS = 0.2  # back to back, the queries would be a load of their own
_MEMORY_MB = 800
_LIVE, _BULK = "live", "bulk"


def bulk_import(work: Workload, _settings: Settings, _scratch: Path) -> Iterator[Measurement]:
    turns = list(islice(work.bulk(), work.scaled(_TURNS)))
    with local_service() as service, ServiceClient(service.url) as api:
        api.store(_LIVE, work.conversation)
        api.await_indexed(_LIVE)
        recall_times(api, ((_LIVE, query) for query in work.warm_up()))
        asked = [(_LIVE, query) for query in work.queries(_IDLE_QUERIES)]
        idle = recall_times(api, asked, _PAUSE_SECONDS)

        importing = partial(_import_seconds, api, turns)
        (findable, embedded), during = with_recalls(importing, api, asked, _PAUSE_SECONDS)
        recall_times(api, ((_BULK, query) for query in work.queries()))
        megabytes = service.resident_bytes() / 1e6

    count = f"{len(turns):,} turns"
    reference = Reference("fully indexed", embedded)
    yield Measurement(f"Findable by keyword, {count}", "s", findable, reference, "at most", 0.1)
    reference = Reference("idle", p95(idle))
    yield Measurement("Recall p95 during import", "ms", p95(during), reference, "at most", 3)
    reference = Reference("limit", _MEMORY_MB)
    yield Measurement(f"Memory, {count}", "MB", megabytes, reference, "at most", 1)


def _import_seconds(api: ServiceClient, turns: Sequence[Turn]) -> tuple[float, float]:
    """Import the turns. Returns the seconds until keywords find them, and until indexed.

    A few turns, the last among them, are given a marker word to search for.
    """
    marked = turns[:: -max(1, len(turns) // _MARKED)]
    sent = list(turns)
    for turn in marked:
        sent[int(turn.id)] = turn.model_copy(update={"text": f"{_marker(turn)} {turn.text}"})
    started = time.perf_counter()
    api.store(_BULK, sent)
    for turn in reversed(marked):
        _await_found(api, turn)
    findable = time.perf_counter() - started
    api.await_indexed(_BULK)
    return findable, time.perf_counter() - started


def _marker(turn: Turn) -> str:
    return f"marker{turn.id}x"


def _await_found(api: ServiceClient, turn: Turn) -> None:
    while True:
        reply = api.recall(_BULK, _marker(turn))
        if any(hit["id"] == turn.id for hit in reply["snippets"]):
            return
        if not reply["pending"]:
            raise EvalError("An imported turn was not found by its keyword.")
        time.sleep(_PAUSE_SECONDS)
