"""Weighing signals into ranks and scores, by the weights that `python -m evals fit` writes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import structlog
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from memory_service.domain.errors import SetupError
from memory_service.retrieval.about_user import LEAST_RAW_SCORE, about_user_boosts
from memory_service.retrieval.breadth import breadth_boosts
from memory_service.retrieval.episodes import episode_boosts
from memory_service.retrieval.evidence import Evidence, Values
from memory_service.retrieval.prompt_gate import PromptGate
from memory_service.retrieval.selection import LEADERS, Selected
from memory_service.retrieval.signals import SIGNALS, measure_signals

BUILT_IN = Path(__file__).with_name("weights.json")
_RULES = {"episode": episode_boosts, "breadth": breadth_boosts, "about_user": about_user_boosts}
# Only weights that were fitted to an earlier release's signals and model name this signal.
_EARLIER_RELEASE = b'"refers_to_date"'

log = structlog.get_logger()


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Calibration(_Frozen):
    """The log-odds that a result is relevant: a weight for each of `calibration_inputs`.

    Prompt mode quotes nothing if even the best result scores below `prompt_cut`.
    """

    bias: float
    lead: float = Field(ge=0)
    closeness: float
    coverage: float
    date: float = 0
    reranker: float = 0
    prompt_cut: float = Field(0, ge=0, le=1)

    def scores(self, evidence: Evidence, results: Sequence[Selected]) -> list[float]:
        """Estimate how likely each result is to be relevant, from 0 to 1."""
        if not results:
            return []
        odds = calibration_inputs(evidence, results) @ [
            getattr(self, name) for name in CALIBRATION_INPUTS
        ]
        return [round(score, 4) for score in ((1 + np.tanh(odds / 2)) / 2).tolist()]


CALIBRATION_INPUTS = tuple(name for name in Calibration.model_fields if name != "prompt_cut")


class Scorer(_Frozen):
    """The weights of a fit. A signal that is left out has no weight, and is not computed.

    A signal has three weights: for a question, for a task to tailor and for a long message. A
    query's own is their `Intent.blend`. Keywords, for one, decide a question but mislead a task.
    """

    signals: dict[str, tuple[float, float, float]] = Field(min_length=1)
    prompt_gate: PromptGate = PromptGate()
    reranker: float = Field(ge=0)
    fast: Calibration
    thorough: Calibration

    @model_validator(mode="after")
    def _signals_exist(self) -> Self:
        if unknown := self.signals.keys() - SIGNALS.keys():
            raise ValueError(f"there is no signal called {min(unknown)!r}")
        return self

    def weigh(self, evidence: Evidence) -> Values:
        """Give each signal's part of each candidate's raw score, which is a column's sum.

        The last rows are the `_RULES`, which move a candidate by how the others scored.
        """
        if not evidence.count:
            return np.zeros((len(self.signals) + len(_RULES), 0))
        weights = np.array(list(self.signals.values())) @ evidence.intent.blend
        weighed = measure_signals(evidence, self.signals) * weights[:, None]
        raw_scores = weighed.sum(axis=0)
        return np.vstack([weighed, *(rule(evidence, raw_scores) for rule in _RULES.values())])

    def worth_quoting(
        self, evidence: Evidence, contributions: Values, results: Sequence[Selected], *, poor: bool
    ) -> Iterable[bool]:
        """Say which of a query's results prompt mode quotes. `poor` says that none scores well."""
        if evidence.kind.wants_every_fact:
            return [result.raw_score >= LEAST_RAW_SCORE for result in results]
        if poor:
            return [False] * len(results)
        return self.prompt_gate.passes(evidence, contributions.sum(axis=0), results)

    def explain(self, contributions: Values, result: Selected) -> dict[str, float]:
        """Give each signal's share of a rank, the largest first.

        Those that count against are negative, and their sizes add up to 1.
        """
        own = dict(
            zip([*self.signals, *_RULES], contributions[:, result.place].tolist(), strict=True)
        )
        own["reranker"] = result.boost
        total = sum(map(abs, own.values()))
        ordered = sorted(own.items(), key=lambda item: -item[1])
        return {name: round(part / total, 4) for name, part in ordered if part}


def calibration_inputs(evidence: Evidence, results: Sequence[Selected]) -> Values:
    """Measure what a score is made from: a row for each result, a column for each weight.

    A raw score only compares the candidates of one query. So only `lead`, a result's gap to the
    best, varies by row, which keeps their order. The rest are absolute measures of the top three,
    and say whether the space has an answer at all.
    """
    leaders = [result.place for result in results[:LEADERS]]
    shared = {
        "bias": 1.0,
        "closeness": evidence.closeness[leaders].max(),
        "coverage": evidence.coverage[leaders].max(),
        "date": evidence.at_the_time[leaders].max(),
        "reranker": max(result.verdict for result in results[:LEADERS]),
    }
    rows = ({**shared, "lead": result.raw_score - results[0].raw_score} for result in results)
    return np.array([[row[name] for name in CALIBRATION_INPUTS] for row in rows])


def load_scorer(path: Path | None = None) -> Scorer:
    """Read a file of weights, or the built-in one."""
    path = path or BUILT_IN
    try:
        if _EARLIER_RELEASE in (written := path.read_bytes()):
            log.warning("using the built-in weights: MEMORY_RANKER_WEIGHTS must be fitted again")
            return load_scorer()
        return Scorer.model_validate_json(written)
    except OSError as error:
        problem = error.strerror
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
    raise SetupError(
        f"The ranker's weights in {path} cannot be used: {problem}. Write them with "
        "`python -m evals fit`, or unset MEMORY_RANKER_WEIGHTS."
    )
