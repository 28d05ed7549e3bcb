"""The best candidates with their text, each text once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from memory_service.inference.embedder import passage_input
from memory_service.inference.reranker import Reranker
from memory_service.retrieval.evidence import Evidence, Values
from memory_service.retrieval.excerpts import Excerpt, read_excerpts
from memory_service.store.database import Database

POOL = 24  # results that the reranker sees
_AS_GOOD = 2.5  # a repeat that ranks within this of the best one is as good


@dataclass(frozen=True, slots=True)
class Result:
    """`place` is its column in the evidence. The reranker's `verdict` added `boost` to `rank`."""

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


def judged(reranker: Reranker, evidence: Evidence, results: Sequence[Result]) -> list[Result]:
    texts = [passage_input(result.excerpt.memory, result.excerpt.core) for result in results]
    verdicts = reranker.scores(evidence.intent.text, texts).tolist()
    return [replace(r, verdict=verdict) for r, verdict in zip(results, verdicts, strict=True)]


def boosted(results: Sequence[Result], weight: float) -> list[Result]:
    """Verdicts are added to the ranks, which know what the reranker cannot see. No rank falls, so
    these results stay ahead of any that were not judged.
    """
    worst = min((result.verdict for result in results), default=0.0)
    boosts = ((result, weight * (result.verdict - worst)) for result in results)
    raised = (replace(result, rank=result.rank + boost, boost=boost) for result, boost in boosts)
    return sorted(raised, key=lambda result: -result.rank)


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
