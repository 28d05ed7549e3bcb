"""Fitting what follows the ranking: the reranker's weight, the scores, and prompt mode's cuts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress

import numpy as np

from evals.errors import EvalError
from evals.fit.corpus import Example
from evals.fit.ranking import TOP, importance
from evals.fit.regression import Choice, fit_logistic, fit_softmax
from memory_service.retrieval.evidence import Flags, Values
from memory_service.retrieval.prompt_gate import GATE_INPUTS, PromptGate, gate_inputs
from memory_service.retrieval.reranking import margins
from memory_service.retrieval.scorer import CALIBRATION_INPUTS, Calibration, calibration_inputs
from memory_service.retrieval.selection import Selected

# The shares of the evidence that prompt mode gives up in order to quote less.
_LOSS_TO_THE_CUT, _LOSS_TO_THE_GATE = 0.005, 0.03
_NOISE_WITH_NO_ANSWER = 3  # how much worse a useless quote is where there is no useful one


@dataclass(frozen=True, slots=True)
class RankedExample:
    """An example with the raw scores of all its candidates, and the best of them."""

    example: Example
    raw_scores: Values
    results: Sequence[Selected]

    @property
    def relevant(self) -> Flags:
        return self.example.relevant[[result.place for result in self.results]]


def reranker_weight(judged: Sequence[RankedExample]) -> float:
    """What a unit of its margin is worth, in units of the fast rank."""
    judged = [answer for answer in judged if answer.example.wanted]
    choices = [
        Choice(np.c_[[r.raw_score for r in a.results], margins(a.results)], a.relevant, weight)
        for a, weight in zip(judged, importance([a.example for a in judged]), strict=True)
    ]
    rank, verdict = fit_softmax(choices)
    return round(max(0.0, float(verdict / rank)), 2)


def calibrate(answers: Sequence[RankedExample]) -> Calibration:
    """Evidence counts for half, so that 0.5 is the even threshold. The other half is split
    between the other results of a question, and the results of one that has no answer.
    """
    features, kinds, shares = [], [], []
    for answer, weight in zip(answers, importance([a.example for a in answers]), strict=True):
        relevant = answer.relevant[:TOP]
        features.append(calibration_inputs(answer.example.evidence, answer.results[:TOP]))
        kinds.append(np.where(relevant, 0, 1 if answer.example.wanted else 2))
        shares.append(np.full(len(relevant), weight))
    kind, share = np.concatenate(kinds), np.concatenate(shares)
    share *= np.where(kind == 0, 2, 1) / np.bincount(kind, share)[kind]
    fitted = fit_logistic(np.concatenate(features), kind == 0, share)
    values = dict(zip(CALIBRATION_INPUTS, fitted.round(2).tolist(), strict=True))
    calibration = Calibration(**values | {"lead": max(0.0, values["lead"])})

    def best_score(answer: RankedExample) -> list[float]:
        return calibration.scores(answer.example.evidence, answer.results)[:1] * TOP

    cut = _highest_cut(answers, best_score, _LOSS_TO_THE_CUT)
    return calibration.model_copy(update={"prompt_cut": cut})


def fit_prompt_gate(answers: Sequence[RankedExample]) -> PromptGate:
    """Fit what a result's merit is made of, and then find the least merit to quote."""
    weights = []
    for answer, weight in zip(answers, importance([a.example for a in answers]), strict=True):
        wanted, relevant = answer.example.wanted, answer.relevant[:TOP]
        others = 1 if wanted else _NOISE_WITH_NO_ANSWER
        weights.append(weight * np.where(relevant, TOP / max(1, wanted), others))
    inputs = np.concatenate([_gate_inputs(answer) for answer in answers])
    relevant = np.concatenate([answer.relevant[:TOP] for answer in answers])
    features = np.column_stack([np.ones(len(inputs)), inputs])
    _, share, *rest = fit_logistic(features, relevant, np.concatenate(weights)).tolist()
    if share <= 0:
        raise EvalError("The evidence in these cases ranks no higher than the rest. Check its ids.")
    gate = PromptGate(**{n: round(w / share, 2) for n, w in zip(GATE_INPUTS, rest, strict=True)})
    least = _highest_cut(
        answers, lambda answer: gate.merits(_gate_inputs(answer)).tolist(), _LOSS_TO_THE_GATE
    )
    return gate.model_copy(update={"least": least})


def _gate_inputs(answer: RankedExample) -> Values:
    return gate_inputs(answer.example.evidence, answer.raw_scores, answer.results[:TOP])


def _highest_cut(
    answers: Sequence[RankedExample],
    measure: Callable[[RankedExample], Sequence[float]],
    allowed: float,
) -> float:
    """Find the highest measure below which there is no more than `allowed` of the evidence."""
    answerable = [answer for answer in answers if answer.example.wanted]
    weights = np.array(importance([answer.example for answer in answerable]))
    evidence = sorted(
        (value, weight / weights.sum() / answer.example.wanted)
        for answer, weight in zip(answerable, weights, strict=True)
        for value in compress(measure(answer), answer.relevant[:TOP])
    )
    lost = accumulate(share for _, share in evidence)
    cuts = (value for (value, _), loss in zip(evidence, lost, strict=True) if loss > allowed)
    return round(next(cuts, 0.0), 3)


def threshold_effect(
    answers: Sequence[RankedExample], calibration: Calibration, min_score: float
) -> tuple[float, float]:
    """The share of the evidence in the top ten that stays, and the share of questions with no
    answer that get nothing.
    """
    kept, silenced = [], []
    for answer in answers:
        own = np.array(calibration.scores(answer.example.evidence, answer.results[:TOP]))
        if answer.example.wanted:
            kept += list(own[answer.relevant[:TOP]] >= min_score)
        else:
            silenced.append(own.max() < min_score)
    return sum(kept) / max(1, len(kept)), sum(silenced) / max(1, len(silenced))
