"""A fit from end to end, and its tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from evals.cases import History
from evals.fit.cache import CachedModel
from evals.fit.calibration import (
    RankedExample,
    calibrate,
    fit_prompt_gate,
    reranker_weight,
    threshold_effect,
)
from evals.fit.corpus import Corpus, indexed
from evals.fit.ranking import SignalFit
from evals.reports import terminal
from memory_service.inference.embedder import Embedder
from memory_service.inference.loading import load_model
from memory_service.inference.model import Model
from memory_service.inference.reranker import Reranker
from memory_service.language.embedders import Embedders
from memory_service.language.heads import HEADS_MODEL
from memory_service.retrieval.reranking import POOL, boosted, lead_ins, with_verdicts
from memory_service.retrieval.scorer import Scorer, load_scorer
from memory_service.retrieval.selection import select
from memory_service.settings import Settings

_THRESHOLDS = (0.1, 0.2, 0.3, 0.5, 0.7)
_MOST_RERANKED = 500  # questions, which is plenty for the few weights that they decide


@dataclass(frozen=True, slots=True)
class FitResult:
    """The fitted weights, and a report on them in Markdown."""

    weights: Scorer
    report: str


class _PatientReranker(Reranker):
    def __init__(self, model: str, cache_dir: Path, outputs: Path) -> None:
        super().__init__(model, cache_dir, deadline=3600)
        self._outputs = outputs

    def load(self) -> Model:
        return CachedModel(self._name, super().load(), self._outputs)


def fit(
    names: Sequence[str], sources: Sequence[Sequence[History]], settings: Settings
) -> FitResult:
    """Fit the signals' weights, then the reranker's, and then the scale of the scores."""
    outputs = settings.cache_dir / "evals" / "fit.db"
    outputs.parent.mkdir(parents=True, exist_ok=True)
    embedders = {
        name: Embedder(
            name, CachedModel(name, load_model(name, "embed", settings.cache_dir), outputs)
        )
        for name in {settings.embedding_model, HEADS_MODEL}
    }
    models = Embedders(embedders[settings.embedding_model], embedders[HEADS_MODEL])
    reranker = _PatientReranker(settings.rerank_model, settings.cache_dir, outputs)
    reranker.load()
    with terminal.progress() as bar:
        task = bar.add_task("Indexing")

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)

        with indexed(sources, models, reranker, advance) as corpus:
            ranking = SignalFit(corpus.examples)
            scorer = load_scorer().model_copy(update={"signals": ranking.weights()})
            fast = list(_ranked(corpus, scorer))
            sample = fast[:: len(fast) // _MOST_RERANKED + 1]
            judged = [
                _judged(corpus, reranker, a) for a in bar.track(sample, description="Reranking")
            ]
    weight = reranker_weight(judged)
    weights = Scorer(
        signals=scorer.signals,
        prompt_gate=fit_prompt_gate(fast),
        reranker=weight,
        fast=calibrate(fast),
        thorough=calibrate([replace(a, results=boosted(a.results, weight)) for a in judged]),
    )
    tables = _by_file(names, ranking), _by_signal(weights), _thresholds(fast, weights)
    return FitResult(weights, "\n\n".join("\n".join(table) for table in tables))


def _ranked(corpus: Corpus, scorer: Scorer) -> Iterator[RankedExample]:
    for example in corpus.examples:
        raw_scores = scorer.weigh(example.evidence).sum(axis=0)
        with corpus.database.read() as tx:
            results = select(tx, example.evidence, raw_scores, POOL)
        yield RankedExample(example, raw_scores, results)


def _judged(corpus: Corpus, reranker: Reranker, answer: RankedExample) -> RankedExample:
    evidence, results = answer.example.evidence, answer.results
    with corpus.database.read() as tx:
        before = lead_ins(tx, evidence, results)
    return replace(answer, results=with_verdicts(reranker, evidence, results, before))


def _by_file(names: Sequence[str], ranking: SignalFit) -> Iterator[str]:
    sources = np.array([example.source for example in ranking.examples])
    recall = ranking.cross_validate()
    yield from _header("File", "Cross-validated recall@10")
    for source, name in enumerate(names):
        yield _row(name, f"{100 * recall[sources == source].mean():.1f}")


def _by_signal(weights: Scorer) -> Iterator[str]:
    yield from _header("Signal", "In a question", "In a task", "In a long message")
    for name, three in weights.signals.items():
        yield _row(f"`{name}`", *(f"{weight:.2f}" for weight in three))


def _thresholds(answers: Sequence[RankedExample], weights: Scorer) -> Iterator[str]:
    yield from _header("`min_score`", "Evidence kept", "Unanswerable questions with no result")
    for threshold in _THRESHOLDS:
        kept, silenced = threshold_effect(answers, weights.fast, threshold)
        yield _row(str(threshold), f"{kept:.0%}", f"{silenced:.0%}")


def _header(*titles: str) -> Iterator[str]:
    yield _row(*titles)
    yield _row(*["---"] * len(titles))


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
