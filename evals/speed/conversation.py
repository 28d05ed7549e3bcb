"""Times recall, ingest and start-up on one conversation, in the service and the plain stack."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from typing import Literal

from evals.cases import Turn
from evals.errors import EvalError
from evals.http_client import ServiceClient
from evals.local import local_service
from evals.speed.measurement import Measurement, Reference
from evals.speed.workload import Workload, recall_times
from memory_service.inference.embedder import load_embedder, passage_input
from memory_service.language.embedders import Embedders
from memory_service.settings import Settings

_ROUNDS = 7
_QUERIES_A_TURN = 30
_PLAIN = "plain stack"

_Plain = Callable[[Literal["add", "search"], Sequence[str]], list[float]]


def recall_and_ingest(work: Workload, settings: Settings, scratch: Path) -> Iterator[Measurement]:
    """Time recall and ingest in the service and in the plain stack.

    The two take turns, since a shared machine's speed drifts from minute to minute.
    """
    turns = work.conversation
    chosen = load_embedder(settings.embedding_model, settings.cache_dir)
    embedders = Embedders.beside(chosen, settings.cache_dir)
    rounds, queries = work.scaled(_ROUNDS), work.queries()
    served, alone, added, ours, theirs = [], [], [], [], []
    with (
        local_service() as service,
        ServiceClient(service.url) as api,
        _plain(settings, scratch) as plain,
    ):
        _ingest_seconds(api, "warm-up", turns[:20])
        _model_seconds(embedders, turns[:20])
        plain("search", work.warm_up())
        for round_ in range(rounds):
            served.append(_ingest_seconds(api, f"round-{round_}", turns))
            alone.append(_model_seconds(embedders, turns))
            added += plain("add", [turn.spoken for turn in turns[round_::rounds]])
        recall_times(api, (("round-0", query) for query in work.warm_up()))
        for first in range(0, len(queries), _QUERIES_A_TURN):
            some = queries[first : first + _QUERIES_A_TURN]
            ours += recall_times(api, (("round-0", query) for query in some))
            theirs += plain("search", some)

    count, reference = len(turns), Reference(_PLAIN, 1000 * median(theirs))
    yield Measurement(
        f"Recall p50, {count:,} turns", "ms", median(ours), reference, "at most", 0.67
    )
    for name, seconds, factor in ((_PLAIN, sum(added), 3), ("model alone", median(alone), 0.8)):
        rate, reference = count / median(served), Reference(name, count / seconds)
        yield Measurement("Ingest to fully indexed", "turns/s", rate, reference, "at least", factor)


def warm_start(work: Workload, settings: Settings, scratch: Path) -> Iterator[Measurement]:
    """Time how long the service and the plain stack take to become ready.

    The first start of each fills it and warms the file cache, and is not counted.
    """
    data, plain_data = scratch / "service", scratch / "plain"
    with local_service(data) as service, ServiceClient(service.url) as api:
        _ingest_seconds(api, "conversation", work.conversation)
    with _plain(settings, plain_data) as plain:
        plain("add", [turn.spoken for turn in work.conversation])
    ours, theirs = [], []
    for _ in range(work.scaled(_ROUNDS)):
        with local_service(data) as service:
            ours.append(service.start_seconds)
        started = time.perf_counter()
        with _plain(settings, plain_data):
            theirs.append(time.perf_counter() - started)
    reference = Reference(_PLAIN, median(theirs))
    yield Measurement("Warm start to ready", "s", median(ours), reference, "at most", 0.5)


def _ingest_seconds(api: ServiceClient, space: str, turns: Sequence[Turn]) -> float:
    started = time.perf_counter()
    api.store(space, turns)
    api.await_indexed(space)
    return time.perf_counter() - started


def _model_seconds(embedders: Embedders, turns: Sequence[Turn]) -> float:
    """Time the service's models alone on the same passages, in one call."""
    passages = [
        passage_input(turn.as_memory(), span)
        for turn in turns
        for span in embedders.chunker.spans(turn.text)
    ]
    started = time.perf_counter()
    embedders.passages(passages)
    return time.perf_counter() - started


@contextmanager
def _plain(settings: Settings, folder: Path) -> Iterator[_Plain]:
    """Run the plain stack in a process of its own, and yield a function that calls it."""
    command = [
        sys.executable,
        "-m",
        "evals.speed.plain_stack",
        settings.embedding_model,
        str(folder),
    ]
    with (
        TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
        ) as child,
    ):

        def answer() -> str:
            assert child.stdout
            if line := child.stdout.readline():
                return str(line)
            log.seek(0)
            raise EvalError(f"The plain stack failed:\n{log.read()[-2000:]}")

        def call(method: str, inputs: Sequence[str]) -> list[float]:
            print(json.dumps([method, inputs]), file=child.stdin, flush=True)
            return list(json.loads(answer()))

        answer()
        yield call
