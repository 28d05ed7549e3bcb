"""Fitting the signals' weights, and measuring them on histories that a fit has not seen."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from evals.fit.corpus import FOLDS, Example
from evals.fit.regression import Choice, fit_softmax
from memory_service.retrieval.evidence import Values
from memory_service.retrieval.signals import SIGNALS, measure_signals

TOP = 10
# What is fitted is a question's weight, and how far a task's and a long message's are from it.
# Those distances are scaled down, so that the penalty keeps them small where there is little data.
_APART = 0.7
_TO_WEIGHTS = np.array([[1, 0, 0], [1, _APART, 0], [1, 0, _APART]])


def importance(examples: Sequence[Example]) -> list[float]:
    """Weigh the examples so that a file counts by the square root of its size."""
    sizes = Counter(example.source for example in examples)
    return [sizes[example.source] ** -0.5 for example in examples]


class SignalFit:
    """Fits the signals' weights to the examples that have evidence."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = [example for example in examples if example.wanted]
        self._choices = [
            Choice(_features(example), example.relevant, weight)
            for example, weight in zip(self.examples, importance(self.examples), strict=True)
        ]

    def weights(self) -> dict[str, tuple[float, float, float]]:
        """Fit the three weights of each of `SIGNALS`."""
        rows = (_TO_WEIGHTS @ fit_softmax(self._choices).reshape(3, -1)).T.round(2)
        return dict(zip(SIGNALS, map(tuple, rows.tolist()), strict=True))

    def cross_validate(self) -> Values:
        """Give each example's recall in the top ten, under weights fitted without its fold."""
        both = list(zip(self._choices, self.examples, strict=True))
        fitted = [
            fit_softmax([choice for choice, example in both if example.fold != fold])
            for fold in range(FOLDS)
        ]
        found = (c.relevant[np.argsort(-c.features @ fitted[e.fold])[:TOP]].sum() for c, e in both)
        recall: Values = np.fromiter(found, float) / [example.wanted for example in self.examples]
        return recall


def _features(example: Example) -> Values:
    shares = np.array(example.evidence.intent.blend) @ _TO_WEIGHTS
    return np.kron(shares, measure_signals(example.evidence).T).astype(np.float64)
