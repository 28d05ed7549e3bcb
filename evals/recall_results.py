"""Scores a run of the recall eval. `RecallRun` is recall.json, which all the reports draw on."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ValidationError

from evals.cases import History, Question
from evals.errors import EvalError
from evals.machine import machine
from evals.measures import HEADLINE, HEADLINE_K, Estimate, difference, estimate, recall, score
from evals.systems.protocol import DEPTH, Retrieved
from memory_service.domain.times import utc_now


class AskedQuestion(NamedTuple):
    """A question, its history, and what one system retrieved for it."""

    history: History
    question: Question
    answer: Retrieved


class MeanScores(BaseModel, frozen=True):
    """Means over answerable questions. `curve` is recall at each k from 1."""

    questions: int
    scores: dict[str, Estimate]
    tokens: float
    curve: list[float]


class SystemResult(BaseModel, frozen=True):
    """One system's scores, overall and by category of question."""

    name: str
    overall: MeanScores
    categories: dict[str, MeanScores]


class QuestionResult(BaseModel, frozen=True):
    """The service's answer to one question. `recall` is None if the history cannot answer it."""

    history: str
    question: str
    category: str
    evidence: tuple[str, ...]
    returned: tuple[str, ...]
    scores: tuple[float, ...]
    recall: float | None
    milliseconds: float
    degraded: tuple[str, ...]
    wordless: tuple[str, ...] = ()


class Threshold(BaseModel, frozen=True):
    """The effect of one `min_score`: the recall left, and the unanswerable questions silenced."""

    min_score: float
    recall: float
    silent: float


class RecallRun(BaseModel, frozen=True):
    """The results of one run. The first of `systems` is the service."""

    cases: str
    histories: int
    turns: int
    effort: str
    finished_at: datetime
    machine: str
    systems: list[SystemResult]
    latency_ms: dict[str, float]
    thresholds: list[Threshold]
    outcomes: list[QuestionResult]

    @property
    def headline(self) -> Estimate:
        return self.systems[0].overall.scores[HEADLINE]

    @property
    def degraded(self) -> int:
        return sum(bool(outcome.degraded) for outcome in self.outcomes)

    @property
    def wordless(self) -> int:
        return sum(len(outcome.wordless) for outcome in self.outcomes)


class Comparison(NamedTuple):
    """The change from an earlier run to this one, over the questions that both asked."""

    earlier: RecallRun
    shared: int
    overall: Estimate
    categories: dict[str, float]
    better: list[QuestionResult]
    worse: list[QuestionResult]


def summarise(cases: str, effort: str, trials: Mapping[str, Sequence[AskedQuestion]]) -> RecallRun:
    """Score every system's answers.

    `trials` has each system's answers to the same questions, the service's first.
    """
    served = next(iter(trials.values()))
    histories = {trial.history.id: trial.history for trial in served}
    times = [trial.answer.milliseconds for trial in served]
    return RecallRun(
        cases=cases,
        histories=len(histories),
        turns=sum(len(history.turns) for history in histories.values()),
        effort=effort,
        finished_at=utc_now(),
        machine=machine(),
        systems=[_system(name, answers) for name, answers in trials.items()],
        latency_ms={f"p{p}": float(np.percentile(times, p)) for p in (50, 95, 99)},
        thresholds=_thresholds(served),
        outcomes=[_outcome(trial) for trial in served],
    )


def read_run(path: Path) -> RecallRun:
    try:
        return RecallRun.model_validate_json(path.read_bytes())
    except OSError as error:
        raise EvalError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError:
        raise EvalError(f"{path} is not the recall.json of an earlier run.") from None


def compare(earlier: RecallRun, run: RecallRun) -> Comparison | None:
    """Compare two runs, or return None if they share no answerable question."""
    before = {(o.history, o.question, o.evidence): o.recall for o in earlier.outcomes}
    changes = [
        (o, o.recall - was)
        for o in run.outcomes
        if o.recall is not None
        and (was := before.get((o.history, o.question, o.evidence))) is not None
    ]
    if not changes:
        return None
    return Comparison(
        earlier=earlier,
        shared=len(changes),
        overall=difference([change for _, change in changes]),
        categories={
            category: fmean(change for o, change in changes if o.category == category)
            for category in {o.category for o, _ in changes}
        },
        better=[outcome for outcome, change in changes if change > 0],
        worse=[outcome for outcome, change in changes if change < 0],
    )


def _system(name: str, trials: Sequence[AskedQuestion]) -> SystemResult:
    answerable = [trial for trial in trials if trial.question.evidence]
    return SystemResult(
        name=name,
        overall=_summary(answerable),
        categories={
            category: _summary([t for t in answerable if t.question.category == category])
            for category in sorted({trial.question.category for trial in answerable})
        },
    )


def _summary(trials: Sequence[AskedQuestion]) -> MeanScores:
    rows = [
        score(answer.credited, question.evidence, {turn.id: turn for turn in history.turns})
        for history, question, answer in trials
    ]
    return MeanScores(
        questions=len(trials),
        scores={name: estimate([row[name] for row in rows]) for name in rows[0]},
        tokens=fmean(trial.answer.tokens for trial in trials),
        curve=[
            fmean(recall(trial.answer.credited, trial.question.evidence, k) for trial in trials)
            for k in range(1, DEPTH + 1)
        ],
    )


def _thresholds(trials: Sequence[AskedQuestion]) -> list[Threshold]:
    if all(trial.question.evidence for trial in trials):
        return []
    return [_threshold(trials, tenths / 10) for tenths in range(10)]


def _threshold(trials: Sequence[AskedQuestion], least: float) -> Threshold:
    found, silent = [], []
    for _, question, answer in trials:
        kept = [id_ for id_, s in zip(answer.credited, answer.scores, strict=True) if s >= least]
        if question.evidence:
            found.append(recall(kept, question.evidence, HEADLINE_K))
        else:
            silent.append(100 * (not kept))
    return Threshold(min_score=least, recall=fmean(found), silent=fmean(silent))


def _outcome(trial: AskedQuestion) -> QuestionResult:
    history, question, answer = trial
    evidence = question.evidence
    return QuestionResult(
        history=history.id,
        question=question.question,
        category=question.category,
        evidence=evidence,
        returned=answer.turns,
        scores=answer.scores,
        recall=recall(answer.credited, evidence, HEADLINE_K) if evidence else None,
        milliseconds=answer.milliseconds,
        degraded=answer.degraded,
        wordless=answer.wordless,
    )
