"""From a query to the evidence on its candidates."""

from collections.abc import Sequence

import structlog

from memory_service.domain.errors import UnavailableError
from memory_service.domain.recall import Query
from memory_service.domain.space import Space
from memory_service.index.protocol import Index
from memory_service.inference.embedder import Embedder
from memory_service.metrics import STAGE_SECONDS
from memory_service.retrieval.evidence import Evidence
from memory_service.retrieval.intent import Intent, read_intent
from memory_service.retrieval.lists import Lists, fetch
from memory_service.retrieval.probe import Probe, Prober
from memory_service.retrieval.voice import in_first_person
from memory_service.store import candidates
from memory_service.store.candidates import Candidates
from memory_service.store.database import Database

_SEEDS = 16  # from the top of each list, whose neighbours are candidates too
_DEPTHS = (1, 8, 40)
_PLAIN_LIMIT = 40  # a larger one needs longer lists
_FEWEST = 10

log = structlog.get_logger()


class Gatherer:
    def __init__(self, database: Database, index: Index, embedder: Embedder) -> None:
        self._database = database
        self._index = index
        self._prober = Prober(embedder)

    def gather(self, spaces: Sequence[Space], query: Query) -> Evidence:
        """The evidence has no probe if the embedder is down and keywords answered alone."""
        intent = read_intent(query.text, query.now or spaces[0].now)
        with self._database.read() as tx:
            speakers = candidates.speakers(tx, spaces)
        probe = self._probe(in_first_person(intent.text, speakers), intent)
        pks = [space.pk for space in spaces]
        for depth in _DEPTHS:
            with STAGE_SECONDS.labels("search").time():
                scale = depth * max(1, query.limit / _PLAIN_LIMIT)
                lists = fetch(self._index, pks, query.filter, intent, probe, min(scale, 40))
            with STAGE_SECONDS.labels("candidates").time(), self._database.read() as tx:
                hits = lists.memories()
                pool = candidates.read(tx, spaces, query.filter, hits, _seeds(lists))
            if not lists.cut or _distinct(lists, pool) >= max(query.limit, _FEWEST):
                break
        return Evidence(intent, probe, lists, pool)

    def _probe(self, text: str, intent: Intent) -> Probe | None:
        try:
            with STAGE_SECONDS.labels("embed_query").time():
                return self._prober.probe(text)
        except Exception as error:  # whatever the runtime raises; its message may quote the query
            log.warning("the embedder failed", error=type(error).__name__)
            if intent.groups:
                return None
            raise UnavailableError(
                "The embedder is down, and the query has no keyword to search by."
            ) from error


def _seeds(lists: Lists) -> list[int]:
    tops = (hits.memories[:_SEEDS].tolist() for hits in (lists.dense, lists.keywords))
    return list({pk for top in tops for pk in top})


def _distinct(lists: Lists, pool: Candidates) -> int:
    """Repeats, one long text or memories that have just expired can fill a whole list."""
    digests = dict(zip(pool.pk.tolist(), pool.digest.tolist(), strict=True))
    listed = (*lists.dense.memories.tolist(), *lists.keywords.memories.tolist())
    return len(set(map(digests.get, listed)) - {None})
