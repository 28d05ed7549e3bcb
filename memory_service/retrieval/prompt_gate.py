"""Choosing which of a search's results are worth their place in a prompt.

A result's *merit* is the logarithm of its share of the softmax over all candidates, raised by how
well the space covers the query. It is quoted if that reaches a fitted least value. So a clear
answer comes with little else, and of many results that are about as likely, more are quoted.

Whatever its merit, a result is left out if it is beside the point:

- For "Suggest a dinner place.", a turn that only asks a question.
- For "Where do I live?", a turn whose session is not half as close to that as the closest turn.
- For "What did we do yesterday?", a turn of another day, unless it is closer than the best result.

The best result is always quoted, and so is the best match of keywords if it tells anything: that
may be the one telling line of a long log.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict

from memory_service.retrieval.evidence import Evidence, Flags, Values
from memory_service.retrieval.selection import LEADERS, Selected
from memory_service.store.identity import digest

GATE_INPUTS = ("nearest_statement", "nearest_in_session", "coverage")
_TIE = 0.1  # of merit; where the best result has too little, its episode still goes with it
_ON_THE_SUBJECT = 0.5  # of the highest closeness
_AT_THE_TIME, _AT_ANOTHER_TIME = 0.5, 0.2  # of `Evidence.at_the_time`


class PromptGate(BaseModel):
    """The weights of `GATE_INPUTS` in a result's merit, and the `least` merit that is quoted."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    least: float = -4
    nearest_statement: float = 0
    nearest_in_session: float = 0
    coverage: float = 0

    def merits(self, inputs: Values) -> Values:
        merits: Values = inputs @ [1, *(getattr(self, name) for name in GATE_INPUTS)]
        return merits

    def passes(self, evidence: Evidence, raw_scores: Values, results: Sequence[Selected]) -> Flags:
        """Say which of the results to quote. A copy of the query is not taken for the best."""
        places = np.array([result.place for result in results])
        merits = self.merits(gate_inputs(evidence, raw_scores, results))
        best = int(_repeats_query(evidence)[places].argmin())
        passes: Flags = merits >= min(self.least, merits[best] - _TIE)
        passes &= ~_is_beside_the_point(evidence, places[best])[places]
        tells = evidence.trait("only_asks")[places] == 0
        passes |= (places == evidence.bm25.argmax()) & evidence.bm25.any() & tells
        passes[best] = True
        return passes


def gate_inputs(evidence: Evidence, raw_scores: Values, results: Sequence[Selected]) -> Values:
    """Give a row for each result: the logarithm of its share, and then `GATE_INPUTS`.

    Those are the closeness of the space's nearest statement, that of the nearest turn in the
    result's session, and the highest coverage of the query's words among the first few results.
    A copy of the query would top them all and yet tell the model nothing, so it does not count.
    """
    places, own = [each.place for each in results], [each.raw_score for each in results]
    rivals = raw_scores.copy()
    rivals[places] = own  # which the reranker may have moved
    counts = ~_repeats_query(evidence)
    columns = (
        np.minimum(own - np.logaddexp.reduce(rivals[counts] if counts.any() else rivals), 0),
        (evidence.statement_closeness * counts).max(),
        evidence.best_in_session(evidence.closeness * counts)[places],
        (evidence.coverage * counts)[places[:LEADERS]].max(),
    )
    return np.column_stack(np.broadcast_arrays(*columns))


def _repeats_query(evidence: Evidence) -> Flags:
    return np.equal(evidence.candidates.digest, digest(evidence.intent.text))


def _is_beside_the_point(evidence: Evidence, best: int) -> Flags:
    """Apply this module's three rules to every candidate. `best` is the best result's place."""
    intent, dated = evidence.intent, evidence.at_the_time
    closeness = evidence.closeness * ~_repeats_query(evidence)
    beside: Flags = np.zeros(evidence.count, bool)
    if intent.is_task:
        beside = evidence.trait("only_asks") > 0
    elif dated[best] > _AT_THE_TIME:
        beside = (dated < _AT_ANOTHER_TIME) & (closeness <= closeness[best])
    elif intent.is_question:
        beside = evidence.best_in_session(evidence.closeness) < _ON_THE_SUBJECT * closeness.max()
    return beside
