"""The two small convex problems that a fit solves, by Newton's method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from memory_service.retrieval.evidence import Flags, Values

_RIDGE = 1e-3
_STEPS = 50


@dataclass(frozen=True, slots=True)
class Choice:
    """One question: a row of `features` for each candidate, and which are `relevant`."""

    features: Values
    relevant: Flags
    weight: float


def fit_softmax(choices: Sequence[Choice]) -> Values:
    """Weights under which each question's relevant candidates take most of its softmax."""
    choices = [choice for choice in choices if choice.relevant.any()]
    features = np.concatenate([choice.features for choice in choices])
    sizes = [len(choice.relevant) for choice in choices]
    starts = np.cumsum([0, *sizes[:-1]])
    shares = np.array([choice.weight for choice in choices])
    shares /= shares.sum()
    target = shares @ [choice.features[choice.relevant].mean(axis=0) for choice in choices]

    def loss(weights: Values) -> tuple[float, Values, Values]:
        ranks = features @ weights
        totals = np.logaddexp.reduceat(ranks, starts)
        weighted = features * np.exp(ranks - np.repeat(totals, sizes))[:, None]
        means = np.add.reduceat(weighted, starts)
        spread = (weighted.T * np.repeat(shares, sizes)) @ features - (means.T * shares) @ means
        return float(shares @ totals - target @ weights), shares @ means - target, spread

    return _minimise(loss, features.shape[1], _RIDGE)


def fit_logistic(features: Values, labels: Flags, shares: Values) -> Values:
    """Log-odds of a label, with each row counting for its share."""
    shares = shares / shares.sum()

    def loss(weights: Values) -> tuple[float, Values, Values]:
        odds = features @ weights
        chances = (1 + np.tanh(odds / 2)) / 2
        spread = (features.T * (shares * chances * (1 - chances))) @ features
        value = float(shares @ (np.logaddexp(0, odds) - odds * labels))
        return value, (shares * (chances - labels)) @ features, spread

    return _minimise(loss, features.shape[1], _RIDGE / 10)


def _minimise(
    loss: Callable[[Values], tuple[float, Values, Values]], size: int, ridge: float
) -> Values:
    """`loss` gives its value, gradient and Hessian. A step that overshoots is halved."""
    weights: Values = np.zeros(size)
    step, best = weights, np.inf
    for _ in range(_STEPS):
        trial = weights - step
        value, gradient, hessian = loss(trial)
        value += ridge * float(trial @ trial) / 2
        if value > best:
            step = step / 2
            continue
        weights, best = trial, value
        curvature = hessian + ridge * np.eye(size)
        step = np.linalg.solve(curvature, gradient + ridge * weights).astype(np.float64)
        if np.abs(step).max() < 1e-3:
            break
    return weights
