"""A search from end to end: gather, rank, read, and on request rerank."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import structlog

from memory_service.domain.errors import UnavailableError
from memory_service.domain.recall import Found, Query, Ranking
from memory_service.domain.space import Space
from memory_service.index.protocol import Index
from memory_service.inference.embedder import Embedder
from memory_service.inference.reranker import Reranker
from memory_service.metrics import STAGE_SECONDS
from memory_service.retrieval.gather import Gatherer
from memory_service.retrieval.reranking import POOL, boosted, judged, lead_ins
from memory_service.retrieval.results import best_results
from memory_service.retrieval.scores import scores, shares
from memory_service.retrieval.signals import measure
from memory_service.retrieval.weights import load_weights
from memory_service.store.database import Database

log = structlog.get_logger()


class Retriever:
    """Safe to share between threads."""

    def __init__(
        self,
        database: Database,
        index: Index,
        embedder: Embedder,
        reranker: Reranker,
        weights: Path | None = None,
    ) -> None:
        self._database = database
        self._gatherer = Gatherer(database, index, embedder)
        self._reranker = reranker
        self._weights = load_weights(weights)

    def search(self, spaces: Sequence[Space], query: Query) -> Ranking:
        """Raises `UnavailableError` if the database or the index is down."""
        evidence = self._gatherer.gather(spaces, query)
        degraded: tuple[str, ...] = () if evidence.probe else ("embedder",)
        if not evidence.count:
            return Ranking(degraded=degraded)
        thorough = query.effort == "thorough"
        names = self._weights.signals
        with STAGE_SECONDS.labels("rank").time():
            parts = measure(evidence, names) * np.array(list(names.values()))[:, None]
        with STAGE_SECONDS.labels("read").time():
            count = max(query.limit, POOL) if thorough else query.limit
            results = best_results(self._database, evidence, parts.sum(axis=0), count)
        calibration = self._weights.fast
        if thorough and results:
            before = lead_ins(self._database, evidence, results[:POOL])
            try:
                with STAGE_SECONDS.labels("rerank").time():
                    pool = judged(self._reranker, evidence, results[:POOL], before)
                results[:POOL] = boosted(pool, self._weights.reranker)
                calibration = self._weights.thorough
            except UnavailableError as error:
                log.warning("answering without the reranker", cause=error.detail)
                degraded += ("reranker",)
        found = (
            Found(
                memory=result.excerpt.memory,
                span=result.excerpt.span,
                score=score,
                explain=shares(names, parts, result) if query.explain else None,
            )
            for result, score in zip(results, scores(evidence, results, calibration), strict=True)
            if score >= query.min_score
        )
        return Ranking(tuple(islice(found, query.limit)), degraded)
