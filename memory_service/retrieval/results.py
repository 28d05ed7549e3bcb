"""The best candidates with their text, each text once."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from memory_service.retrieval.evidence import Evidence, Values
from memory_service.retrieval.excerpts import Excerpt, read_excerpts
from memory_service.store.database import Database

_AS_GOOD = 2.5  # a repeat that ranks within this of the best one is as good


@dataclass(frozen=True, slots=True)
class Result:
    """`place` is its column in the evidence. For its `verdict`, `rank` got a `boost`."""

    excerpt: Excerpt
    place: int
    rank: float
    verdict: float = 0.0
    boost: float = 0.0


def best_results(database: Database, evidence: Evidence, ranks: Values, count: int) -> list[Result]:
    results: dict[tuple[str | None, str], Result] = {}
    order = _without_repeats(evidence, ranks)
    with database.read() as tx:
        while page := list(islice(order, count - len(results))):
            pks = [int(evidence.pool.pk[place]) for place, _ in page]
            excerpts = read_excerpts(tx, pks, evidence.lists)
            for pk, (place, rank) in zip(pks, page, strict=True):
                if excerpt := excerpts.get(pk):
                    # Texts that differ can still have the same passage to offer.
                    words = " ".join(excerpt.span.of(excerpt.memory.text).casefold().split())
                    results.setdefault((excerpt.memory.name, words), Result(excerpt, place, rank))
    return list(results.values())


def _without_repeats(evidence: Evidence, ranks: Values) -> Iterator[tuple[int, float]]:
    """Places and ranks, best first. Of a speaker's repeats the latest stands for them all, since
    a fact may have changed and changed back.
    """
    pool = evidence.pool
    seen: set[tuple[int, str | None]] = set()
    for place in np.lexsort((-pool.pk, -ranks)).tolist():
        digest, name = pool.digest[place], pool.name[place]
        if (digest, name) not in seen:
            seen.add((digest, name))
            repeats = (
                other
                for other in np.flatnonzero(pool.digest == digest).tolist()
                if pool.name[other] == name and ranks[other] >= ranks[place] - _AS_GOOD
            )
            yield max(repeats, key=lambda n: (pool.micros[n], pool.pk[n])), float(ranks[place])
