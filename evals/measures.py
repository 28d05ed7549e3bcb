"""Computes retrieval measures and their confidence intervals. Every score is a percentage."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import fmean, stdev

from pydantic import BaseModel

from evals.cases import Turn

CUTOFFS = (5, 10, 20)
HEADLINE_K = 10
HEADLINE = f"recall@{HEADLINE_K}"
_SESSIONS = 5
_Z = 1.96  # 95%

# Turn ids, best first. None holds the place of a turn whose words did not reach the model.
Returned = Sequence[str | None]


class Estimate(BaseModel, frozen=True):
    """A mean and its 95% confidence interval."""

    mean: float
    low: float
    high: float


def recall(returned: Returned, evidence: Collection[str], k: int) -> float:
    """The share of the evidence that is among the first `k`."""
    return 100 * len(set(returned[:k]).intersection(evidence)) / len(set(evidence))


def ndcg(returned: Returned, evidence: Collection[str], k: int) -> float:
    gains = [1 / math.log2(rank + 2) for rank in range(k)]
    earned = sum(gain for gain, id_ in zip(gains, returned, strict=False) if id_ in evidence)
    return 100 * (earned / sum(gains[: len(set(evidence))]))


_MEASURES: dict[str, Callable[[Returned, Collection[str], int], float]] = {
    "recall": recall,
    "ndcg": ndcg,
    "any": lambda returned, evidence, k: 100.0 * (recall(returned, evidence, k) > 0),
    "all": lambda returned, evidence, k: 100.0 * (recall(returned, evidence, k) == 100),
}


def score(
    returned: Returned, evidence: Collection[str], turns: Mapping[str, Turn]
) -> dict[str, float]:
    """Every measure of one answer. `returned` has no repeats, and `evidence` is not empty."""
    scores = {
        f"{name}@{k}": measure(returned, evidence, k)
        for name, measure in _MEASURES.items()
        for k in CUTOFFS
    }
    sessions = list(dict.fromkeys(_session(turns[id_]) for id_ in returned if id_))
    found = recall(sessions, {_session(turns[id_]) for id_ in evidence}, _SESSIONS)
    scores[f"session-recall@{_SESSIONS}"] = found
    scores[f"session-any@{_SESSIONS}"] = 100.0 * (found > 0)
    return scores


def estimate(percentages: Sequence[float]) -> Estimate:
    """Return the mean with Wilson's interval.

    Unlike a bootstrap, it does not shrink to nothing on a few perfect scores. For scores between 0
    and 100 it errs on the wide side.
    """
    mean, spread = fmean(percentages), _Z**2 / len(percentages)
    share = mean / 100
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return Estimate(
        mean=mean,
        low=min(mean, max(0, 100 * (centre - half))),
        high=max(mean, min(100, 100 * (centre + half))),
    )


def difference(changes: Sequence[float]) -> Estimate:
    """The mean of paired changes, with a normal interval."""
    mean = fmean(changes)
    half = _Z * stdev(changes) / math.sqrt(len(changes)) if len(changes) > 1 else 100
    return Estimate(mean=mean, low=max(-100, mean - half), high=min(100, mean + half))


def _session(turn: Turn) -> str:
    """Name a turn's session. A note counts as a session of its own."""
    return f"session {turn.session}" if turn.kind == "message" else f"note {turn.id}"
