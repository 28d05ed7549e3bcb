"""The ranked lists that one search asks of the index."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta

import numpy as np

from memory_service.domain.filter import Filter
from memory_service.domain.recall import Query
from memory_service.index.protocol import Hits, Index, Search
from memory_service.retrieval.intent import Intent
from memory_service.text.dates import Period
from memory_service.text.keywords import term_id

# A search goes on to the next depth if its lists held too few different memories.
DEPTHS = (1, 8, 40)

_DENSE, _STATEMENTS, _KEYWORDS, _TERM, _DATED = 100, 40, 40, 40, 30  # passages in a list
_PLAIN_LIMIT = 40  # a larger one needs longer lists
_SEEDS = 16  # from the top of each list
_LEADERS = 3
_TOLD_WITHIN = timedelta(days=9)  # things are told of after they happen
_ANY_ZONE = timedelta(days=1)  # the index knows only UTC
_NO_HITS = Hits(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32))


@dataclass(frozen=True, slots=True)
class IndexLists:
    """The passages that the index found for one query, in several rankings.

    `dense` is by meaning. So is `statements`, but only of what users and notes tell, which old
    questions and long answers on the same topic would crowd out. `keywords` is by all the query's
    words, and `terms` has a list for each, so that a match can be put together from several turns.
    `dated` is the best of the time that the query names. `cut` says that the index has more.
    """

    dense: Hits
    statements: Hits
    keywords: Hits
    terms: Sequence[Hits]
    dated: Hits
    cut: bool

    def seeds(self, count: int = _SEEDS) -> list[int]:
        """List the `pk`s of the best hits, whose neighbouring turns are candidates too."""
        tops = (hits.memories[:count].tolist() for hits in (self.dense, self.keywords))
        return list({pk for top in tops for pk in top})

    def leaders(self) -> list[int]:
        """List the `pk`s of the very best hits, whose whole episodes are candidates."""
        return self.seeds(_LEADERS)

    def memories(self) -> list[int]:
        """List the `pk` of every memory in any of the lists."""
        every = (self.dense, self.statements, self.keywords, self.dated, *self.terms)
        return sorted({pk for hits in every for pk in hits.memories.tolist()})


def fetch_lists(
    index: Index,
    spaces: Sequence[int],
    query: Query,
    intent: Intent,
    last_session: str | None,
    depth: float,
) -> IndexLists:
    """Search the index: one round trip, and a second if the query names a time.

    `depth` is one of `DEPTHS`, and multiplies the lengths of the lists.
    """
    depth = min(depth * max(1, query.limit / _PLAIN_LIMIT), DEPTHS[-1])
    searches: dict[str | int, Search] = {}
    if intent.vector:
        searches["dense"] = Search(intent.vector.main.values, round(_DENSE * depth))
        searches["statements"] = Search(
            intent.vector.multilingual.values, round(_STATEMENTS * depth), only_statements=True
        )
    if every_term := _sparse(term for group in intent.groups for term in group):
        searches["keywords"] = Search(every_term, round(_KEYWORDS * depth))
    if len(intent.groups) > 1:
        for n, group in enumerate(intent.groups):
            searches[n] = Search(_sparse(group), round(_TERM * depth))
    found = dict(
        zip(searches, index.search(spaces, query.filter, [*searches.values()]), strict=True)
    )
    main = [name for name in ("dense", "keywords") if name in found]
    dated = _NO_HITS
    if then := _at_the_time(query.filter, intent, last_session):
        [dated] = index.search(
            spaces, then, [Search(searches[main[0]].vector, round(_DATED * depth))]
        )
    keywords = found.get("keywords", _NO_HITS)
    return IndexLists(
        dense=found.get("dense", _NO_HITS),
        statements=found.get("statements", _NO_HITS),
        keywords=keywords,
        terms=[found.get(n, keywords) for n in range(len(intent.groups))],
        dated=dated,
        cut=any(len(found[name].scores) == searches[name].limit for name in main),
    )


def _sparse(terms: Iterable[str]) -> dict[int, float]:
    return dict.fromkeys(map(term_id, terms), 1.0)


def _at_the_time(only: Filter, intent: Intent, last_session: str | None) -> Filter | None:
    """Narrow the filter to the time that the query names, if it names one."""
    if intent.periods:
        return _during(only, intent.periods)
    if intent.wants_last_session and last_session and only.session is None:
        return replace(only, session=last_session)
    return None


def _during(only: Filter, periods: Sequence[Period]) -> Filter:
    first = max(min(period.first for period in periods), date.min + _ANY_ZONE)
    last = min(max(period.last for period in periods), date.max - _TOLD_WITHIN)
    since = datetime.combine(first - _ANY_ZONE, time.min, UTC)
    until = datetime.combine(last + _TOLD_WITHIN, time.min, UTC)
    return replace(
        only, since=max(since, only.since or since), until=min(until, only.until or until)
    )
