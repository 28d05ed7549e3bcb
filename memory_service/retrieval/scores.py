"""What a caller is told of each result: how likely it is to be relevant, and why it ranks."""

from collections.abc import Iterable, Sequence

import numpy as np

from memory_service.retrieval.evidence import Evidence, Values
from memory_service.retrieval.results import Result
from memory_service.retrieval.weights import Calibration

CLUES = tuple(Calibration.model_fields)
_LEADERS = 3


def clues(evidence: Evidence, results: Sequence[Result]) -> Values:
    """A row for each result, with a column for each of `CLUES`.

    A rank only compares the candidates of one query. So all but `lead` are absolute measures of
    the leading results, which say whether the space has an answer at all; and since they are the
    same in every row, scores fall in the order of the ranks.
    """
    leaders = [result.place for result in results[:_LEADERS]]
    shared = {
        "bias": 1.0,
        "closeness": evidence.closeness[leaders].max(),
        "coverage": evidence.coverage[leaders].max(),
        "reranker": max(result.verdict for result in results[:_LEADERS]),
    }
    rows = ({**shared, "lead": result.rank - results[0].rank} for result in results)
    return np.array([[row[name] for name in CLUES] for row in rows])


def scores(evidence: Evidence, results: Sequence[Result], calibration: Calibration) -> list[float]:
    if not results:
        return []
    odds = clues(evidence, results) @ [getattr(calibration, name) for name in CLUES]
    return [round(score, 4) for score in ((1 + np.tanh(odds / 2)) / 2).tolist()]


def shares(names: Iterable[str], parts: Values, result: Result) -> dict[str, float]:
    """The largest first. Those that count against are negative, and their sizes add up to 1."""
    own = dict(zip(names, parts[:, result.place].tolist(), strict=True))
    own["reranker"] = result.boost
    total = sum(map(abs, own.values()))
    ordered = sorted(own.items(), key=lambda item: -item[1])
    return {name: round(part / total, 4) for name, part in ordered if part}
