"""Recall, context and a write as a space grows and among many small ones, and text search.

Embedding this many turns would take far longer than all the other rows, so the data folders are
filled directly, with real rows and keywords but random dense vectors.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np

from evals.cases import Turn
from evals.errors import EvalError
from evals.http_client import ServiceClient
from evals.local import local_service
from evals.speed.measurement import Measurement, Reference
from evals.speed.workload import Workload, recall_times
from memory_client import Client
from memory_service.domain.memory import Draft
from memory_service.index.protocol import Index
from memory_service.inference.embedder import load_embedder
from memory_service.language.embedders import Embedders
from memory_service.language.traits import pack_traits
from memory_service.server.storage import open_storage
from memory_service.settings import Settings
from memory_service.store import jobs, passages, requests, writes
from memory_service.store.database import Database
from memory_service.store.spaces import Spaces
from memory_service.worker.labelling import labels_version
from memory_service.worker.points import Passage, keyword_points
from memory_service.worker.rebuild import Rebuilder

_BASE_TURNS, _MIDDLE_TURNS, _LARGE_TURNS = 1000, 10_000, 100_000
_MANY_SPACES, _SMALL_TURNS = 10_000, 10
_QUERIES = 150
_STATEMENT_EVERY = 3  # points, about as in real chats
_BATCH = 1000
_SEARCHES, _SEARCH_LIMIT_MS = 7, 1000
_STRIDE = 37  # a prime: consecutive queries go to spaces that were written far apart


def scale(work: Workload, settings: Settings, scratch: Path) -> Iterator[Measurement]:
    chosen = load_embedder(settings.embedding_model, settings.cache_dir)
    embedders = Embedders.beside(chosen, settings.cache_dir)

    @contextmanager
    def serving(spaces: int, turns: int) -> Iterator[str]:
        folder = scratch / f"{spaces}x{turns}"
        # Whatever storage the user's settings name is never touched.
        embedded = {"data_dir": folder, "database_url": None, "qdrant_url": None}
        _fill(settings.model_copy(update=embedded), embedders, work, spaces, turns)
        with local_service(folder) as service:
            yield service.url

    sizes = (_BASE_TURNS, _MIDDLE_TURNS, _LARGE_TURNS, _MANY_SPACES)
    base, middle, large, many = map(work.scaled, sizes)
    with serving(1, base) as url:
        references = {k: Reference(f"{base:,} turns", ms) for k, ms in _p50s(url, work, 1).items()}
    for spaces, turns, factor in ((1, middle, 1.5), (1, large, 3), (many, _SMALL_TURNS, 1.5)):
        size = f"{turns:,} turns" if spaces == 1 else f"{spaces:,} spaces of {turns}"
        with serving(spaces, turns) as url:
            for kind, ms in _p50s(url, work, spaces).items():
                name = f"{kind.title()} p50, {size}"
                yield Measurement(name, "ms", ms, references[kind], "at most", factor)
            if (spaces, turns) == (1, large):
                search, limit = _search_p50(url, large), Reference("limit", _SEARCH_LIMIT_MS)
                yield Measurement(f"Text search p50, {size}", "ms", search, limit, "at most", 1)


def _p50s(url: str, work: Workload, spaces: int) -> dict[str, float]:
    """Time lone recalls, contexts and one-turn writes. A write is indexed before the next."""
    queries = [*work.warm_up(), *work.queries(_QUERIES)]
    asked = [(str(n * _STRIDE % spaces), query) for n, query in enumerate(queries)]
    with ServiceClient(url) as api:
        times = {"recall": recall_times(api, asked), "context": [], "write": []}
        for space, query in asked:
            times["context"].append(_milliseconds(api.context, space, "new", message=query))
        for n, (space, query) in enumerate(asked):
            turn = Turn(id=f"new-{n}", session="new", time=work.corpus[0].time, text=query)
            times["write"].append(_milliseconds(api.store, space, [turn]))
            api.await_indexed(space)
    return {kind: median(some[len(work.warm_up()) :]) for kind, some in times.items()}


def _milliseconds(call: Callable[..., object], *args: object, **kwargs: object) -> float:
    started = time.perf_counter()
    call(*args, **kwargs)
    return 1000 * (time.perf_counter() - started)


def _search_p50(url: str, turns: int) -> float:
    """Time the slowest kind of first page: a search for what only the last turn holds."""
    times = []
    with Client("0", url=url, api_key="") as client:
        for _ in range(_SEARCHES):
            started = time.perf_counter()
            found = [memory.id for memory in client.memories(q=f" #{turns - 1}")]
            times.append(1000 * (time.perf_counter() - started))
            if str(turns - 1) not in found:
                raise EvalError("The text search missed its turn, so its time is no measure.")
    return median(times)


def _fill(
    settings: Settings, embedders: Embedders, work: Workload, spaces: int, turns: int
) -> None:
    supply = work.bulk()
    with open_storage(settings) as (database, index):
        Rebuilder(database, index, embedders).ensure()
        for space in range(spaces):
            own = islice(supply, turns)
            while batch := list(islice(own, _BATCH)):
                _index(index, embedders, _store(database, embedders, str(space), batch))


def _store(
    database: Database, embedders: Embedders, name: str, turns: Sequence[Turn]
) -> list[Passage]:
    """Write the rows as the worker would leave them, with no job queued."""
    drafts = [
        Draft(
            kind="message",
            id=turn.id,
            session=turn.session,
            role=turn.role,
            name=turn.name,
            text=turn.text,
            created_at=turn.time,
        )
        for turn in turns
    ]
    with database.write() as tx:
        space = Spaces().find_or_create(tx, name)
        stored = writes.add(tx, space, drafts)
        spans = {memory.pk: list(embedders.chunker.spans(memory.text)) for memory in stored}
        passages.record(tx, spans, {memory.pk: pack_traits(memory.text) for memory in stored})
        requests.record(tx, {m.pk: () for m in stored if m.role == "user"}, labels_version())
        jobs.cancel(tx, space.pk, jobs.INDEXING)
    return [Passage(space.pk, memory, span) for memory in stored for span in spans[memory.pk]]


def _index(index: Index, embedders: Embedders, batch: Sequence[Passage]) -> None:
    seeded = np.random.default_rng(batch[0].memory.pk)
    vectors = seeded.standard_normal((len(batch), embedders.dimensions), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    points = enumerate(keyword_points(batch))
    index.upsert(
        [replace(p, dense=vectors[n], is_statement=not n % _STATEMENT_EVERY) for n, p in points]
    )
