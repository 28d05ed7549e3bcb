"""Completing the best result's episode: a problem comes with its fix, a decision with its reason.

The turn that ends an episode ("That did it, the cable was loose") seldom shares a word with the
one that opens it, so no search finds both. The rule: if the best result is a problem or an outcome,
go back to the nearest problem before it, and on until the user has closed it and opens another.
That problem and the last few outcomes are quoted with it.
"""

import numpy as np

from memory_service.retrieval.evidence import Evidence, Values
from memory_service.store.candidates import EPISODE_AFTER, EPISODE_BEFORE

_LIKELY = 0.6
_MOST_OUTCOMES = 3
_BEHIND = 0.01  # how far a companion's raw score is below the best result's


def episode_boosts(evidence: Evidence, raw_scores: Values) -> Values:
    """Give what to add to each raw score, so that the best result's episode follows it."""
    boosts = np.zeros(evidence.count)
    if not (evidence.intent.is_broad or evidence.kind.wants_every_fact):
        best = int(raw_scores.argmax())
        others = [place for place in _episode(evidence, best) if place != best]
        boosts[others] = np.maximum(raw_scores[best] - _BEHIND - raw_scores[others], 0)
    return boosts


def _episode(evidence: Evidence, best: int) -> list[int]:
    rows = evidence.candidates
    is_problem = (evidence.trait("problem") >= _LIKELY) & ~evidence.by_assistant
    is_outcome = evidence.trait("outcome") >= _LIKELY
    distance = rows.seq - rows.seq[best]
    is_near = (rows.thread == rows.thread[best]) & (distance >= -EPISODE_BEFORE)
    near = np.flatnonzero(is_near & (distance <= EPISODE_AFTER)).tolist()
    # People talking among themselves tell of troubles all the time, and solve few of them.
    if not (is_problem[best] or is_outcome[best]) or not evidence.by_assistant[near].any():
        return []
    opening = max((n for n in near if n <= best and is_problem[n]), default=best)
    outcomes: list[int] = []
    for place in (n for n in near if n > opening):
        if is_outcome[place]:
            outcomes.append(place)
        elif is_problem[place] and outcomes and not evidence.by_assistant[outcomes[-1]]:
            break  # the user closed that episode, and this is another
    return [opening, *outcomes[-_MOST_OUTCOMES:]] if outcomes else []
