"""Recall: finding the memories that answer a query, and quoting them inside the fence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from itertools import compress, islice

import structlog

from memory_service.domain.access import Readable
from memory_service.domain.errors import UnavailableError
from memory_service.domain.recall import FencedBlock, Found, Query, Ranking, Silence
from memory_service.domain.space import Space
from memory_service.domain.times import local_time, offset_of
from memory_service.fence.block import quote
from memory_service.index.protocol import Index
from memory_service.inference.priority import as_query
from memory_service.inference.reranker import Reranker
from memory_service.metrics import DEGRADED, STAGE_SECONDS
from memory_service.retrieval.evidence import Evidence, Values
from memory_service.retrieval.index_lists import DEPTHS, fetch_lists
from memory_service.retrieval.intent import QUERY_CHARS, Intent, read_intent
from memory_service.retrieval.prompt_mode import is_small_talk, silence_for, without_near_repeats
from memory_service.retrieval.query_vector import QueryEmbedder, QueryVector
from memory_service.retrieval.reranking import POOL, boosted, lead_ins, with_verdicts
from memory_service.retrieval.scorer import Scorer
from memory_service.retrieval.selection import Selected, select
from memory_service.retrieval.shared_header import (
    HEADER_CHARS,
    RECENT_TURNS,
    may_have_header,
    without_shared_header,
)
from memory_service.service.defusing import Defuser
from memory_service.store import backlog, candidates, scanning
from memory_service.store.database import Database, Transaction
from memory_service.store.spaces import Spaces

log = structlog.get_logger()


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchScope:
    """The spaces that a request searches, and what a search must know of them beforehand.

    `own` is the space in the request's path, if it exists. `pending` counts its memories that are
    waiting to be indexed. `intents` keeps each query that was understood, so that a request embeds
    it once.
    """

    own: Space | None
    spaces: Sequence[Space]
    speakers: set[str]
    pending: int = 0
    intents: dict[str, Intent] = field(default_factory=dict)

    def today(self, query: Query) -> date:
        """Give the user's date: in the query's zone, at its `now`'s offset, or in the space's."""
        space = self.spaces[0]
        now = query.now or space.now
        if query.timezone:
            return local_time(now, None, query.timezone).date()
        return local_time(now, offset_of(now), space.timezone).date()


@dataclass(frozen=True, slots=True)
class RecallResult:
    block: FencedBlock
    pending: int
    degraded: tuple[str, ...]
    silence: Silence | None = None


@dataclass(frozen=True, slots=True)
class _Picked:
    """A query's best candidates, with what it takes to rerank, score and explain them."""

    evidence: Evidence
    contributions: Values
    results: list[Selected]
    lead_ins: dict[int, str]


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
        block = self.quote(scope, query, ranking, max_tokens, with_ids=with_ids)
        if query.mode == "prompt":  # where a hit of which no word is quoted is no result
            block = replace(block, listed=block.quoted)
        return RecallResult(block, scope.pending, ranking.degraded, ranking.silence)

    def read_scope(self, tx: Transaction, access: Readable, also: Sequence[str]) -> SearchScope:
        """Look up the spaces to search. The caller must be allowed to read those in `also`."""
        others = [access.caller.reading(name, "also").name for name in also]
        found = {name: self.spaces.find(tx, name) for name in (access.name, *others)}
        own, spaces = found[access.name], [space for space in found.values() if space]
        return SearchScope(
            own=own,
            spaces=spaces,
            speakers=candidates.speakers(tx, spaces),
            pending=backlog.pending(tx, own.pk) if own else 0,
        )

    @as_query()
    def search(self, scope: SearchScope, queries: Sequence[Query]) -> list[Ranking]:
        """Rank the memories for each query. The queries share their reads of the database."""
        if not scope.spaces:
            return [Ranking() for _ in queries]
        rankings = [Ranking(silence="small_talk") for _ in queries]
        wanted = {
            n: query
            for n, query in enumerate(queries)
            if query.mode == "search" or not is_small_talk(self.understand(scope, query))
        }
        if wanted:
            gathered = self.gather(scope, list(wanted.values()))
            with STAGE_SECONDS.labels("rank").time():
                weighed = [self.scorer.weigh(evidence) for evidence in gathered]
            with STAGE_SECONDS.labels("read").time(), self.database.read() as tx:
                picked = list(map(partial(_pick, tx), wanted.values(), gathered, weighed))
            for n, best in zip(wanted, picked, strict=True):
                rankings[n] = self._scored(wanted[n], best)
        return rankings

    def quote(
        self,
        scope: SearchScope,
        query: Query,
        ranking: Ranking,
        max_tokens: int,
        *,
        with_ids: bool = False,
    ) -> FencedBlock:
        """Leave old requests out of the results, and put what remains inside the fence."""
        if not ranking.found:
            return FencedBlock()
        intent = self.understand(scope, query)
        with STAGE_SECONDS.labels("fence").time():
            found = self.defuser.with_requests(ranking.found, keep_users=intent.asks_for_requests)
            today = scope.today(query)
            return quote(
                found, query=intent.text, max_tokens=max_tokens, with_ids=with_ids, today=today
            )

    @as_query()
    def understand(self, scope: SearchScope, query: Query) -> Intent:
        """Embed a query, and read its keywords, dates and kind. `scope` must hold a space."""
        if query.text not in scope.intents:
            text = self._without_header(scope, query.text)[:QUERY_CHARS]
            timezone = scope.spaces[0].timezone or query.timezone
            intent = read_intent(text, scope.today(query), timezone, self._embed(text, scope))
            if not (intent.vector or intent.groups):
                raise UnavailableError(
                    "The embedder is down, and the query has no keyword to search by."
                )
            scope.intents[query.text] = intent
        return scope.intents[query.text]

    def gather(self, scope: SearchScope, queries: Sequence[Query]) -> list[Evidence]:
        """Find each query's candidates: search the index, and read the rows of what it found."""
        todo = {}
        for n, query in enumerate(queries):
            intent = self.understand(scope, query)
            todo[n] = self._resolved(scope, query), intent, self._last_session(scope, query, intent)
        pks = [space.pk for space in scope.spaces]
        gathered: dict[int, Evidence] = {}
        for depth in DEPTHS:
            with STAGE_SECONDS.labels("search").time():
                lists = {n: fetch_lists(self.index, pks, *each, depth) for n, each in todo.items()}
            with STAGE_SECONDS.labels("candidates").time(), self.database.read() as tx:
                for n, (query, intent, _) in list(todo.items()):
                    wanted = lists[n].memories(), lists[n].seeds(), lists[n].leaders()
                    rows = candidates.read(tx, scope.spaces, query.filter, *wanted)
                    gathered[n] = Evidence(intent, lists[n], rows)
                    if not gathered[n].needs_longer_lists(query.limit):
                        del todo[n]
            if not todo:
                break
        return list(gathered.values())

    def _without_header(self, scope: SearchScope, text: str) -> str:
        if scope.own is None or not may_have_header(text):
            return text
        with self.database.read() as tx:
            recent = candidates.recent_openings(tx, scope.own, RECENT_TURNS, HEADER_CHARS)
        return without_shared_header(text, recent)

    def _embed(self, text: str, scope: SearchScope) -> QueryVector | None:
        """Embed a query, or give None if the embedder is down."""
        try:
            with STAGE_SECONDS.labels("embed_query").time():
                return self.query_embedder.embed(text, scope.speakers)
        except Exception as error:  # whatever the runtime raises; its message may quote the query
            log.warning("the embedder failed", error=type(error).__name__)
            return None

    def _resolved(self, scope: SearchScope, query: Query) -> Query:
        """Answer from the record the part of a query's filter that the index cannot."""
        if not query.filter.needs_scan:
            return query
        with self.database.read() as tx:
            return replace(query, filter=scanning.resolve(tx, scope.spaces, query.filter))

    def _last_session(self, scope: SearchScope, query: Query, intent: Intent) -> str | None:
        """Find the session that "last time" means: the latest before the one under way."""
        if not intent.wants_last_session:
            return None
        only = query.filter
        current = filter(None, (only.exclude_session, only.window and only.window[0]))
        with self.database.read() as tx:
            return candidates.last_session(tx, scope.spaces[0], list(current))

    def _scored(self, query: Query, picked: _Picked) -> Ranking:
        """Rerank if the query asks for that, score the results, and keep those that it wants."""
        evidence, results = picked.evidence, picked.results
        if query.mode == "prompt" and (silence := silence_for(evidence)):
            return Ranking(silence=silence)
        degraded = [] if evidence.vector else ["embedder"]
        calibration = self.scorer.fast
        if query.effort == "thorough" and results:
            try:
                with STAGE_SECONDS.labels("rerank").time():
                    judged = with_verdicts(self.reranker, evidence, results[:POOL], picked.lead_ins)
                results = [*boosted(judged, self.scorer.reranker), *results[POOL:]]
                calibration = self.scorer.thorough
            except UnavailableError as error:
                log.warning("answering without the reranker", cause=error.detail)
                degraded.append("reranker")
        for part in degraded:
            DEGRADED.labels(part).inc()
        scored = list(zip(results, calibration.scores(evidence, results), strict=True))
        if query.mode == "prompt":
            poor = all(score < calibration.prompt_cut for _, score in scored)
            worth = self.scorer.worth_quoting(evidence, picked.contributions, results, poor=poor)
            scored = list(compress(scored, worth))
        found: Iterator[Found] = (
            Found(
                memory=result.excerpt.memory,
                span=result.excerpt.span,
                score=score,
                explain=self.scorer.explain(picked.contributions, result)
                if query.explain
                else None,
            )
            for result, score in scored
            if score >= query.min_score
        )
        if query.mode == "search":
            return Ranking(tuple(islice(found, query.limit)), tuple(degraded))
        helpful = tuple(islice(without_near_repeats(found), query.limit))
        return Ranking(helpful, tuple(degraded), None if helpful else "nothing_relevant")


def _pick(tx: Transaction, query: Query, evidence: Evidence, contributions: Values) -> _Picked:
    thorough = query.effort == "thorough"
    count = max(query.limit, POOL) if thorough else query.limit
    results = select(tx, evidence, contributions.sum(axis=0), count)
    before = lead_ins(tx, evidence, results[:POOL]) if thorough else {}
    return _Picked(evidence, contributions, results, before)
