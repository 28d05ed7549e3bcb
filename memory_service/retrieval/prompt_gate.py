"""Choosing how many of a search's results are worth their place in a prompt.

One clear answer is quoted alone. Of many results that are about as likely, more are quoted, and the
more so the better the space covers the query.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict

from memory_service.retrieval.evidence import Evidence, Flags, Values
from memory_service.retrieval.selection import LEADERS, Selected

GATE_INPUTS = ("statement", "session", "coverage")
_AS_GOOD = 0.1  # a result this near the best one's merit, such as its fix, goes with it


class PromptGate(BaseModel):
    """The weights of `gate_inputs` in a result's merit, and the `least` merit that is quoted."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    least: float = -4
    statement: float = 0
    session: float = 0
    coverage: float = 0

    def merits(self, inputs: Values) -> Values:
        merits: Values = inputs @ [1, *(getattr(self, name) for name in GATE_INPUTS)]
        return merits

    def passes(self, evidence: Evidence, raw_scores: Values, results: Sequence[Selected]) -> Flags:
        """Say which of the results to quote.

        The best always passes. So does the best match of keywords, which may be the one telling
        line of a long log. For a task, no other turn passes that only asks a question.
        """
        places = [result.place for result in results]
        merits = self.merits(gate_inputs(evidence, raw_scores, results))
        passes: Flags = merits >= min(self.least, merits[0] - _AS_GOOD)
        passes |= np.equal(places, evidence.bm25.argmax()) & evidence.bm25.any()
        if evidence.intent.is_task:
            passes[1:] &= evidence.trait("only_asks")[places[1:]] == 0
        return passes


def gate_inputs(evidence: Evidence, raw_scores: Values, results: Sequence[Selected]) -> Values:
    """Give a row for each result: the log of its share of the softmax, then `GATE_INPUTS`.

    Those are the closeness of the space's nearest statement, that of the nearest turn in the
    result's session, and how many of the query's words the first few results have.
    """
    places = [result.place for result in results]
    shares = np.array([result.raw_score for result in results]) - np.logaddexp.reduce(raw_scores)
    columns = (
        shares,
        evidence.statement_closeness.max(),
        evidence.best_in_session(evidence.closeness)[places],
        evidence.coverage[places[:LEADERS]].max(),
    )
    return np.column_stack(np.broadcast_arrays(*columns))
