"""Answering "What do you know about me?", which no memory is close to, with the lasting facts."""

import numpy as np

from memory_service.retrieval.evidence import Evidence, Values

LEAST_RAW_SCORE = 4.0  # of a result that is likely enough to be a fact
_FOR_A_FACT = 8.0
_KEPT = 0.1  # of the usual raw score, which then only orders facts that are equally sure


def about_user_boosts(evidence: Evidence, raw_scores: Values) -> Values:
    """Give what to add to each raw score, so that notes and the user's lasting facts come first."""
    if not evidence.kind.wants_every_fact:
        return np.zeros(evidence.count)
    said = np.maximum(evidence.trait("fact"), evidence.trait("taste"))
    is_note = evidence.candidates.seq == 0
    is_fact = np.where(is_note, 1, said * np.equal(evidence.candidates.role, "user"))
    boosts: Values = _FOR_A_FACT * is_fact - (1 - _KEPT) * raw_scores
    return boosts
