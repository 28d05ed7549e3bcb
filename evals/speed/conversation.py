"""One conversation, in the service and in the plain stack: recall, ingest and start."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from typing import NamedTuple

from evals.api import Api
from evals.cases import Turn
from evals.errors import EvalError
from evals.local import local_service
from evals.speed.figure import Figure, Reference
from evals.speed.workload import Workload, recall_times
from memory_service.inference.embedder import Embedder, load_embedder, passage_input
from memory_service.settings import Settings

_ROUNDS = 3
_PLAIN = "plain stack"


class _PlainTimes(NamedTuple):
    start_seconds: float
    ingest_seconds: float
    search_ms: list[float]


def recall_and_ingest(work: Workload, settings: Settings, scratch: Path) -> Iterator[Figure]:
    turns, embedder = work.conversation, load_embedder(settings.embedding_model, settings.cache_dir)
    served, alone = [], []
    with local_service() as service, Api(service.url) as api:
        _ingest_seconds(api, "warm-up", turns[:20])
        _model_seconds(embedder, turns[:20])
        for round_ in range(work.scaled(_ROUNDS)):
            served.append(_ingest_seconds(api, f"round-{round_}", turns))
            alone.append(_model_seconds(embedder, turns))
        recall_times(api, (("round-0", query) for query in work.warm_up()))
        p50 = median(recall_times(api, (("round-0", query) for query in work.queries())))
    plain = _plain(settings, scratch, turns, work.warm_up(), work.queries())

    count = len(turns)
    reference = Reference(_PLAIN, median(plain.search_ms))
    yield Figure(f"Recall p50, {count:,} turns", "ms", p50, reference, "at most", 0.5)
    for name, seconds, factor in (
        (_PLAIN, plain.ingest_seconds, 3),
        ("model alone", median(alone), 0.8),
    ):
        rate, reference = count / median(served), Reference(name, count / seconds)
        yield Figure("Ingest to fully indexed", "turns/s", rate, reference, "at least", factor)


def start(work: Workload, settings: Settings, scratch: Path) -> Iterator[Figure]:
    """The first start of each fills it and warms the file cache, and is not counted."""
    data, plain_data = scratch / "service", scratch / "plain"
    with local_service(data) as service, Api(service.url) as api:
        _ingest_seconds(api, "conversation", work.conversation)
    _plain(settings, plain_data, work.conversation)
    served, plain = [], []
    for _ in range(work.scaled(_ROUNDS)):
        with local_service(data) as service:
            served.append(service.start_seconds)
        plain.append(_plain(settings, plain_data).start_seconds)
    reference = Reference(_PLAIN, median(plain))
    yield Figure("Warm start to ready", "s", median(served), reference, "at most", 0.5)


def _ingest_seconds(api: Api, space: str, turns: Sequence[Turn]) -> float:
    started = time.perf_counter()
    api.store(space, turns)
    api.await_indexed(space)
    return time.perf_counter() - started


def _model_seconds(embedder: Embedder, turns: Sequence[Turn]) -> float:
    """The service's own model on the same passages, in one call, with nothing else to do."""
    passages = [
        passage_input(turn.as_memory(), span)
        for turn in turns
        for span in embedder.chunker.spans(turn.text)
    ]
    started = time.perf_counter()
    embedder.passages(passages)
    return time.perf_counter() - started


def _plain(
    settings: Settings,
    folder: Path,
    turns: Sequence[Turn] = (),
    warm_up: Sequence[str] = (),
    queries: Sequence[str] = (),
) -> _PlainTimes:
    task = {"texts": [turn.spoken for turn in turns], "warm_up": warm_up, "queries": queries}
    command = [sys.executable, "-m", "evals.speed.plain", settings.embedding_model, str(folder)]
    started = time.perf_counter()
    with (
        TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
        ) as child,
    ):
        assert child.stdout
        child.stdout.readline()
        seconds = time.perf_counter() - started
        answer, _ = child.communicate(json.dumps(task))
        if child.returncode:
            log.seek(0)
            raise EvalError(f"The plain stack failed:\n{log.read()[-2000:]}")
    return _PlainTimes(seconds, **json.loads(answer))
