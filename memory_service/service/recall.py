"""Recall: search, then quote inside the fence."""

from dataclasses import dataclass

from memory_service.domain.access import Readable
from memory_service.domain.recall import FencedBlock, Query, Ranking
from memory_service.fence.block import quote
from memory_service.inference.priority import as_query
from memory_service.metrics import DEGRADED, STAGE_SECONDS
from memory_service.retrieval.retriever import Retriever
from memory_service.store import backlog
from memory_service.store.database import Database
from memory_service.store.spaces import Spaces


@dataclass(frozen=True, slots=True)
class RecallResult:
    block: FencedBlock
    pending: int
    degraded: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Recall:
    database: Database
    spaces: Spaces
    retriever: Retriever

    @as_query()
    def recall(self, access: Readable, query: Query, max_tokens: int) -> RecallResult:
        ranking, pending = self.search(access, query)
        with STAGE_SECONDS.labels("fence").time():
            block = quote(ranking.found, query=query.text, max_tokens=max_tokens)
        return RecallResult(block, pending, ranking.degraded)

    @as_query()
    def search(self, access: Readable, query: Query) -> tuple[Ranking, int]:
        """The ranking, and how many of the space's memories were waiting to be indexed."""
        others = [access.caller.reading(name, "also").name for name in query.also]
        with self.database.read() as tx:
            found = {name: self.spaces.find(tx, name) for name in (access.name, *others)}
            own = found[access.name]
            pending = backlog.pending(tx, own.pk) if own else 0
        spaces = [space for space in found.values() if space]
        ranking = self.retriever.search(spaces, query) if spaces else Ranking()
        for part in ranking.degraded:
            DEGRADED.labels(part).inc()
        return ranking, pending
