"""Recall in one large space and among many small ones, and text search in the large one.

Embedding this many turns would take far longer than all the other rows, so the data folders are
filled directly, with real rows and keywords but random dense vectors.
"""

import time
from collections.abc import Iterator, Sequence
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
from memory_service.store import jobs, passages, writes
from memory_service.store.database import Database
from memory_service.store.spaces import Spaces
from memory_service.worker.points import Passage, keyword_points
from memory_service.worker.rebuild import Rebuilder

_BASE_TURNS, _LARGE_TURNS = 1000, 100_000
_MANY_SPACES, _SMALL_TURNS = 1000, 100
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

    base, large, many = map(work.scaled, (_BASE_TURNS, _LARGE_TURNS, _MANY_SPACES))
    with serving(1, base) as url:
        reference = Reference(f"{base:,} turns", _recall_p50(url, work, 1))
    with serving(1, large) as url:
        recall, search = _recall_p50(url, work, 1), _search_p50(url, large)
    yield Measurement(f"Recall p50, {large:,} turns", "ms", recall, reference, "at most", 3)
    limit = Reference("limit", _SEARCH_LIMIT_MS)
    yield Measurement(f"Text search p50, {large:,} turns", "ms", search, limit, "at most", 1)
    with serving(many, _SMALL_TURNS) as url:
        recall = _recall_p50(url, work, many)
    name = f"Recall p50, {many:,} spaces of {_SMALL_TURNS}"
    yield Measurement(name, "ms", recall, reference, "at most", 1.5)


def _recall_p50(url: str, work: Workload, spaces: int) -> float:
    queries = [*work.warm_up(), *work.queries()]
    asked = [(str(n * _STRIDE % spaces), query) for n, query in enumerate(queries)]
    with ServiceClient(url) as api:
        return median(recall_times(api, asked)[len(work.warm_up()) :])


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
        jobs.cancel(tx, space.pk, jobs.INDEXING)
    return [Passage(space.pk, memory, span) for memory in stored for span in spans[memory.pk]]


def _index(index: Index, embedders: Embedders, batch: Sequence[Passage]) -> None:
    seeded = np.random.default_rng(batch[0].memory.pk)
    vectors = seeded.standard_normal((len(batch), embedders.dimensions), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs = zip(keyword_points(batch), vectors, strict=True)
    index.upsert([replace(point, dense=vector) for point, vector in pairs])
