"""Recall: finding the memories that answer a query, and quoting them inside the fence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import structlog

from memory_service.domain.access import Readable
from memory_service.domain.errors import UnavailableError
from memory_service.domain.recall import FencedBlock, Found, Query, Ranking
from memory_service.domain.space import Space
from memory_service.fence.block import quote
from memory_service.index.protocol import Index
from memory_service.inference.priority import as_query
from memory_service.inference.reranker import Reranker
from memory_service.metrics import DEGRADED, STAGE_SECONDS
from memory_service.retrieval.evidence import Evidence, Values
from memory_service.retrieval.index_lists import DEPTHS, fetch_lists
from memory_service.retrieval.intent import Intent, read_intent
from memory_service.retrieval.query_vector import QueryEmbedder, QueryVector
from memory_service.retrieval.reranking import POOL, boosted, lead_ins, with_verdicts
from memory_service.retrieval.scorer import Scorer
from memory_service.retrieval.selection import Selected, select
from memory_service.service.defusing import Defuser
from memory_service.store import backlog, candidates
from memory_service.store.database import Database, Transaction
from memory_service.store.spaces import Spaces
from memory_service.text.pronouns import in_first_person

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class SearchScope:
    """The spaces that a request searches, and what a search must know of them beforehand.

    `own` is the space in the request's path, if it exists. `pending` counts its memories that are
    waiting to be indexed.
    """

    own: Space | None
    spaces: Sequence[Space]
    speakers: set[str]
    pending: int = 0


@dataclass(frozen=True, slots=True)
class RecallResult:
    block: FencedBlock
    pending: int
    degraded: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Recall:
    """Searches spaces. Raises `UnavailableError` if the database or the index is down."""

    database: Database
    spaces: Spaces
    index: Index
    query_embedder: QueryEmbedder
    scorer: Scorer
    reranker: Reranker
    defuser: Defuser

    @as_query()
    def recall(
        self, access: Readable, query: Query, max_tokens: int, *, with_ids: bool = False
    ) -> RecallResult:
        """Search, and quote the best results. `with_ids` puts each memory's id in its quote."""
        with self.database.read() as tx:
            scope = self.read_scope(tx, access, query.also)
        [ranking] = self.search(scope, [query])
        with STAGE_SECONDS.labels("fence").time():
            found = self.defuser.for_query(ranking.found, query.text)
            block = quote(found, query=query.text, max_tokens=max_tokens, with_ids=with_ids)
        return RecallResult(block, scope.pending, ranking.degraded)

    def read_scope(self, tx: Transaction, access: Readable, also: Sequence[str]) -> SearchScope:
        """Look up the spaces to search. The caller must be allowed to read those in `also`."""
        others = [access.caller.reading(name, "also").name for name in also]
        found = {name: self.spaces.find(tx, name) for name in (access.name, *others)}
        own, spaces = found[access.name], [space for space in found.values() if space]
        pending = backlog.pending(tx, own.pk) if own else 0
        return SearchScope(own, spaces, candidates.speakers(tx, spaces), pending)

    @as_query()
    def search(self, scope: SearchScope, queries: Sequence[Query]) -> list[Ranking]:
        """Rank the memories for each query. The queries share their reads of the database."""
        if not (scope.spaces and queries):
            return [Ranking() for _ in queries]
        gathered = self.gather(scope, queries)
        with STAGE_SECONDS.labels("rank").time():
            weighed = [self.scorer.weigh(evidence) for evidence in gathered]
        picked = []
        with STAGE_SECONDS.labels("read").time(), self.database.read() as tx:
            for query, evidence, contributions in zip(queries, gathered, weighed, strict=True):
                thorough = query.effort == "thorough"
                count = max(query.limit, POOL) if thorough else query.limit
                results = select(tx, evidence, contributions.sum(axis=0), count)
                picked.append((results, lead_ins(tx, evidence, results[:POOL]) if thorough else {}))
        return [
            self._scored(query, evidence, contributions, results, before)
            for query, evidence, contributions, (results, before) in zip(
                queries, gathered, weighed, picked, strict=True
            )
        ]

    def gather(self, scope: SearchScope, queries: Sequence[Query]) -> list[Evidence]:
        """Find each query's candidates: understand it, search the index, and read their rows."""
        intents = [read_intent(query.text, query.now or scope.spaces[0].now) for query in queries]
        by_text = {intent.text: intent for intent in intents}
        vectors = {text: self._embed(intent, scope.speakers) for text, intent in by_text.items()}
        pks = [space.pk for space in scope.spaces]
        gathered: dict[int, Evidence] = {}
        todo = {n: (q, intents[n], vectors[intents[n].text]) for n, q in enumerate(queries)}
        for depth in DEPTHS:
            with STAGE_SECONDS.labels("search").time():
                lists = {n: fetch_lists(self.index, pks, *each, depth) for n, each in todo.items()}
            with STAGE_SECONDS.labels("candidates").time(), self.database.read() as tx:
                for n, (query, intent, vector) in list(todo.items()):
                    hits, seeds = lists[n].memories(), lists[n].seeds()
                    rows = candidates.read(tx, scope.spaces, query.filter, hits, seeds)
                    gathered[n] = Evidence(intent, vector, lists[n], rows)
                    if not gathered[n].needs_longer_lists(query.limit):
                        del todo[n]
            if not todo:
                break
        return list(gathered.values())

    def _embed(self, intent: Intent, speakers: set[str]) -> QueryVector | None:
        """Embed a query, or give None if the embedder is down and keywords can answer alone."""
        try:
            with STAGE_SECONDS.labels("embed_query").time():
                return self.query_embedder.embed(in_first_person(intent.text, speakers))
        except Exception as error:  # whatever the runtime raises; its message may quote the query
            log.warning("the embedder failed", error=type(error).__name__)
            if intent.groups:
                return None
            raise UnavailableError(
                "The embedder is down, and the query has no keyword to search by."
            ) from error

    def _scored(
        self,
        query: Query,
        evidence: Evidence,
        contributions: Values,
        results: list[Selected],
        before: dict[int, str],
    ) -> Ranking:
        """Rerank the results if the query asks for that, and give each its score."""
        degraded = [] if evidence.vector else ["embedder"]
        calibration = self.scorer.fast
        if query.effort == "thorough" and results:
            try:
                with STAGE_SECONDS.labels("rerank").time():
                    judged = with_verdicts(self.reranker, evidence, results[:POOL], before)
                results = [*boosted(judged, self.scorer.reranker), *results[POOL:]]
                calibration = self.scorer.thorough
            except UnavailableError as error:
                log.warning("answering without the reranker", cause=error.detail)
                degraded.append("reranker")
        for part in degraded:
            DEGRADED.labels(part).inc()
        found = (
            Found(
                memory=result.excerpt.memory,
                span=result.excerpt.span,
                score=score,
                explain=self.scorer.explain(contributions, result) if query.explain else None,
            )
            for result, score in zip(results, calibration.scores(evidence, results), strict=True)
            if score >= query.min_score
        )
        return Ranking(tuple(islice(found, query.limit)), tuple(degraded))
