"""The two small convex problems that a fit solves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from memory_service.retrieval.evidence import Flags, Values

_RIDGE = 1e-3


@dataclass(frozen=True, slots=True)
class Choice:
    """One question: a row of `features` for each candidate, and which are `relevant`."""

    features: Values
    relevant: Flags
    weight: float


def fit_softmax(choices: Sequence[Choice]) -> Values:
    """Fit weights under which each question's relevant candidates take most of its softmax."""
    choices = [choice for choice in choices if choice.relevant.any()]
    features = np.concatenate([choice.features for choice in choices])
    sizes = [len(choice.relevant) for choice in choices]
    starts = np.cumsum([0, *sizes[:-1]])
    shares = np.array([choice.weight for choice in choices])
    shares /= shares.sum()
    target = shares @ [choice.features[choice.relevant].mean(axis=0) for choice in choices]

    def loss(weights: Values) -> tuple[float, Values]:
        ranks = features @ weights
        totals = np.logaddexp.reduceat(ranks, starts)
        chances = np.exp(ranks - np.repeat(totals, sizes)) * np.repeat(shares, sizes)
        return float(shares @ totals - target @ weights), chances @ features - target

    return _minimise(loss, features.shape[1], _RIDGE)


def fit_logistic(features: Values, labels: Flags, shares: Values) -> Values:
    """Fit the log-odds of a label, with each row counting for its share."""
    shares = shares / shares.sum()

    def loss(weights: Values) -> tuple[float, Values]:
        odds = features @ weights
        value = float(shares @ (np.logaddexp(0, odds) - odds * labels))
        return value, (shares * (expit(odds) - labels)) @ features

    return _minimise(loss, features.shape[1], _RIDGE / 10)


def _minimise(loss: Callable[[Values], tuple[float, Values]], size: int, ridge: float) -> Values:
    """Find the weights with the least loss. `loss` gives its value and its gradient."""

    def penalised(weights: Values) -> tuple[float, Values]:
        value, gradient = loss(weights)
        return value + ridge * float(weights @ weights) / 2, gradient + ridge * weights

    best: Values = minimize(penalised, np.zeros(size), jac=True, method="BFGS").x
    return best
