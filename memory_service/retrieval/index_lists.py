"""The ranked lists that one search asks of the index."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta

import numpy as np

from memory_service.domain.filter import Filter
from memory_service.domain.recall import Query
from memory_service.index.protocol import Hits, Index, Search
from memory_service.retrieval.intent import Intent
from memory_service.retrieval.query_vector import QueryVector
from memory_service.text.dates import Period
from memory_service.text.keywords import term_id

_DENSE, _KEYWORDS, _TERM, _DATED = 100, 40, 40, 30  # passages in a list
# A search goes on to the next depth if its lists held too few different memories.
DEPTHS = (1, 8, 40)
_PLAIN_LIMIT = 40  # a larger one needs longer lists
_SEEDS = 16  # from the top of each list
_TOLD_WITHIN = timedelta(days=8)  # things are told of after they happen
_NO_HITS = Hits(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))


@dataclass(frozen=True, slots=True)
class IndexLists:
    """The passages that the index found for one query, in several rankings.

    `dense` is by meaning, and `keywords` by all the query's words. `terms` has a list for each
    word, so that a match can be put together from several turns. `dated` is the best of the period
    that the query names. `cut` says that the index has more than it gave.
    """

    dense: Hits
    keywords: Hits
    terms: Sequence[Hits]
    dated: Hits
    cut: bool

    def seeds(self) -> list[int]:
        """List the `pk`s of the best hits, whose neighbouring turns are candidates too."""
        tops = (hits.memories[:_SEEDS].tolist() for hits in (self.dense, self.keywords))
        return list({pk for top in tops for pk in top})

    def memories(self) -> list[int]:
        """List the `pk` of every memory in any of the lists."""
        every = (self.dense, self.keywords, self.dated, *self.terms)
        return sorted({pk for hits in every for pk in hits.memories.tolist()})


def fetch_lists(
    index: Index,
    spaces: Sequence[int],
    query: Query,
    intent: Intent,
    vector: QueryVector | None,
    depth: float,
) -> IndexLists:
    """Search the index: one round trip, and a second if the query names a date.

    `depth` is one of `DEPTHS`, and multiplies the lengths of the lists.
    """
    only, depth = query.filter, min(depth * max(1, query.limit / _PLAIN_LIMIT), DEPTHS[-1])
    every_term = _sparse(term for group in intent.groups for term in group)
    searches = [Search(vector.values, round(_DENSE * depth))] if vector else []
    if every_term:
        searches.append(Search(every_term, round(_KEYWORDS * depth)))
    leading = len(searches)
    if len(intent.groups) > 1:
        searches += [Search(_sparse(group), round(_TERM * depth)) for group in intent.groups]
    found = index.search(spaces, only, searches)
    keywords = found[leading - 1] if every_term else _NO_HITS
    dated = _NO_HITS
    if intent.periods:
        search = Search(searches[0].vector, round(_DATED * depth))
        [dated] = index.search(spaces, _during(only, intent.periods), [search])
    return IndexLists(
        dense=found[0] if vector else _NO_HITS,
        keywords=keywords,
        terms=found[leading:] or [keywords] * len(intent.groups),
        dated=dated,
        cut=any(len(found[n].scores) == searches[n].limit for n in range(leading)),
    )


def _sparse(terms: Iterable[str]) -> dict[int, float]:
    return dict.fromkeys(map(term_id, terms), 1.0)


def _during(only: Filter, periods: Sequence[Period]) -> Filter:
    last = min(max(period.last for period in periods), date.max - _TOLD_WITHIN)
    since = datetime.combine(min(period.first for period in periods), time.min, UTC)
    until = datetime.combine(last + _TOLD_WITHIN, time.min, UTC)
    return replace(
        only, since=max(since, only.since or since), until=min(until, only.until or until)
    )
