"""Spreading a broad query's results over sessions, as "What have we done on the website?" needs."""

import numpy as np

from memory_service.retrieval.evidence import Evidence, Values

_MAIN_TURNS = 2  # of a session, which lose nothing
_STEP = 0.7  # what each further turn of it loses more than the one before
_ON_THE_SUBJECT = 0.5  # of the query's words
_CATCH_UP = 0.5  # the share of its gap to the best that a session on the subject makes up


def breadth_boosts(evidence: Evidence, raw_scores: Values) -> Values:
    """Give what to add to each raw score, so that every session's main turns come first."""
    if not evidence.intent.is_broad:
        return np.zeros(evidence.count)
    threads = evidence.candidates.thread
    order = np.lexsort((-raw_scores, threads))
    place = np.empty(evidence.count)
    place[order] = np.arange(evidence.count) - np.searchsorted(threads[order], threads[order])
    words = evidence.best_in_session(evidence.coverage)
    is_main = (place < _MAIN_TURNS) & (words > _ON_THE_SUBJECT * words.max())
    gap = raw_scores.max() - evidence.best_in_session(raw_scores)
    boosts: Values = is_main * gap * _CATCH_UP - _STEP * np.maximum(place + 1 - _MAIN_TURNS, 0)
    return boosts
