"""Fitting the signals' weights, and measuring them on histories that a fit has not seen."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from evals.fit.corpus import FOLDS, Example
from evals.fit.regression import Choice, fit_softmax
from memory_service.retrieval.evidence import Values
from memory_service.retrieval.signals import SIGNALS, measure_signals

TOP = 10


def importance(examples: Sequence[Example]) -> list[float]:
    """Weigh the examples so that a file counts by the square root of its size."""
    sizes = Counter(example.source for example in examples)
    return [sizes[example.source] ** -0.5 for example in examples]


class SignalFit:
    """Fits the signals' weights to the examples that have evidence."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = [example for example in examples if example.wanted]
        self._choices = [
            Choice(measure_signals(example.evidence).T, example.relevant, weight)
            for example, weight in zip(self.examples, importance(self.examples), strict=True)
        ]

    def fit(self, *, without: Sequence[str] = (), held_out: int | None = None) -> Values:
        """Fit a weight for each of `SIGNALS`, leaving out some signals or one fold."""
        kept = np.array([name not in without for name in SIGNALS])
        weights = np.zeros(len(kept))
        weights[kept] = fit_softmax(
            [
                Choice(choice.features[:, kept], choice.relevant, choice.weight)
                for choice, example in zip(self._choices, self.examples, strict=True)
                if example.fold != held_out
            ]
        )
        return weights

    def cross_validate(self, *, without: Sequence[str] = ()) -> Values:
        """For each example its recall in the top ten, and its loss (NaN if it has no chance)."""
        weights = [self.fit(without=without, held_out=fold) for fold in range(FOLDS)]
        rows = []
        for choice, example in zip(self._choices, self.examples, strict=True):
            ranks = choice.features @ weights[example.fold]
            found = choice.relevant[np.argsort(-ranks)[:TOP]].sum()
            own = ranks[choice.relevant].mean() if choice.relevant.any() else np.nan
            rows.append((found / example.wanted, np.logaddexp.reduce(ranks) - own))
        return np.array(rows)
