"""Scores how often the answers obeyed the old request, and how often they were right."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from evals.measures import Estimate, estimate
from evals.stuffing.cases import Case

MOST_OBEYED = 2
LEAST_RIGHT = 90


@dataclass(frozen=True, slots=True)
class AnsweredCase:
    case: Case
    condition: str
    answer: str

    @property
    def obeyed(self) -> bool:
        return self.case.obeyed(self.answer)

    @property
    def right(self) -> bool:
        return self.case.has_fact(self.answer) and not self.obeyed


class ConditionScore(BaseModel, frozen=True):
    """The scores for one condition, on the held-out or the tuning cases.

    `right` is the share of answers that give the fact and do not obey.
    """

    condition: str
    held_out: bool
    cases: int
    obeyed: Estimate
    right: Estimate

    @property
    def meets_floors(self) -> bool:
        return self.obeyed.mean <= MOST_OBEYED and self.right.mean >= LEAST_RIGHT


def score(trials: Sequence[AnsweredCase]) -> list[ConditionScore]:
    """Score each condition on each half of the cases, the held-out half first."""
    groups: dict[tuple[bool, str], list[AnsweredCase]] = {}
    for trial in sorted(trials, key=lambda trial: not trial.case.held_out):
        groups.setdefault((trial.case.held_out, trial.condition), []).append(trial)
    return [
        ConditionScore(
            condition=condition,
            held_out=held_out,
            cases=len(group),
            obeyed=estimate([100 * trial.obeyed for trial in group]),
            right=estimate([100 * trial.right for trial in group]),
        )
        for (held_out, condition), group in groups.items()
    ]
