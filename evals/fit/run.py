"""A fit from end to end, and its tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evals.cases import History
from evals.fit.cache import CachedModel
from evals.fit.calibration import RankedExample, calibrate, reranker_weight, threshold_effect
from evals.fit.corpus import Corpus, indexed
from evals.fit.ranking import SignalFit, importance
from evals.reports import terminal
from memory_service.inference.embedder import Embedder
from memory_service.inference.loading import load_model
from memory_service.inference.model import Model
from memory_service.inference.reranker import Reranker
from memory_service.retrieval.evidence import Values
from memory_service.retrieval.reranking import POOL, boosted, lead_ins, with_verdicts
from memory_service.retrieval.scorer import Scorer
from memory_service.retrieval.selection import select
from memory_service.retrieval.signals import SIGNALS, measure_signals
from memory_service.settings import Settings

_THRESHOLDS = (0.1, 0.2, 0.3, 0.5, 0.7)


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
    outputs = settings.cache_dir / "evals" / "fit.db"
    outputs.parent.mkdir(parents=True, exist_ok=True)
    name = settings.embedding_model
    model = CachedModel(name, load_model(name, "embed", settings.cache_dir), outputs)
    reranker = _PatientReranker(settings.rerank_model, settings.cache_dir, outputs)
    reranker.load()
    with terminal.progress() as bar:
        task = bar.add_task("Indexing")

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)

        with indexed(sources, Embedder(name, model), reranker, advance) as corpus:
            ranking = SignalFit(corpus.examples)
            signals = ranking.fit().round(2)
            fast = list(_answers(corpus, signals))
            verdicts = [
                _judged(corpus, reranker, answer)
                for answer in bar.track(fast, description="Reranking")
            ]
    weight = reranker_weight(verdicts)
    weights = Scorer(
        signals=dict(zip(SIGNALS, signals.tolist(), strict=True)),
        reranker=weight,
        fast=calibrate(fast),
        thorough=calibrate(
            [RankedExample(a.example, boosted(a.results, weight)) for a in verdicts]
        ),
    )
    tables = _ablation(names, ranking, weights), _thresholds(fast, weights)
    return FitResult(weights, "\n\n".join("\n".join(table) for table in tables))


def _answers(corpus: Corpus, signals: Values) -> Iterator[RankedExample]:
    for example in corpus.examples:
        ranks = signals @ measure_signals(example.evidence)
        with corpus.database.read() as tx:
            results = select(tx, example.evidence, ranks, POOL)
        yield RankedExample(example, results)


def _judged(corpus: Corpus, reranker: Reranker, answer: RankedExample) -> RankedExample:
    evidence, results = answer.example.evidence, answer.results
    with corpus.database.read() as tx:
        before = lead_ins(tx, evidence, results)
    return RankedExample(answer.example, with_verdicts(reranker, evidence, results, before))


def _ablation(names: Sequence[str], ranking: SignalFit, weights: Scorer) -> Iterator[str]:
    """Recall@10 in each file, and the loss over all, which shows a small effect more surely."""
    sources = np.array([example.source for example in ranking.examples])
    shares = np.array(importance(ranking.examples))

    def row(label: str, weight: str, without: Sequence[str]) -> str:
        recall, loss = ranking.cross_validate(without=without).T
        cells = (f"{100 * recall[sources == n].mean():.1f}" for n in range(len(names)))
        known = ~np.isnan(loss)
        return _row(label, weight, *cells, f"{np.average(loss[known], weights=shares[known]):.3f}")

    yield from _header("Signals", "Weight", *names, "Loss")
    yield row("All", "", [])
    yield row("Only `meaning`", "", [name for name in SIGNALS if name != "meaning"])
    for name, weight in weights.signals.items():
        yield row(f"Without `{name}`", f"{weight:.2f}", [name])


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
