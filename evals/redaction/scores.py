"""Counts the secrets that are missed and the harmless texts that are changed."""

from collections.abc import Iterable
from dataclasses import dataclass

from evals.redaction.cases import Case
from memory_service.text.redaction import Redactor
from memory_service.text.redaction.spans import PLACEHOLDER

# The floors on the unseen half, in percent.
MOST_MISSED = 10
MOST_CHANGED = 1
_TELLING = 4  # so many characters of a secret in a row count as a leak


@dataclass(frozen=True, slots=True)
class Score:
    secrets: int
    missed: int
    harmless: int
    changed: int

    @property
    def meets_floors(self) -> bool:
        return (
            100 * self.missed <= MOST_MISSED * self.secrets
            and 100 * self.changed <= MOST_CHANGED * self.harmless
        )


def fails(redactor: Redactor, case: Case) -> bool:
    """Say whether a harmless text is changed, or any telling part of a secret is left."""
    redacted, _ = redactor.text(case.text)
    if case.secret is None:
        return redacted != case.text
    left, around = PLACEHOLDER.sub("\0", redacted), case.text.replace(case.secret, "\0")
    parts = (case.secret[at : at + _TELLING] for at in range(len(case.secret) - _TELLING + 1))
    return any(left.count(part) > around.count(part) for part in parts)


def score(redactor: Redactor, cases: Iterable[Case]) -> Score:
    results = [(case.secret is not None, fails(redactor, case)) for case in cases]
    secrets = [failed for has_secret, failed in results if has_secret]
    harmless = [failed for has_secret, failed in results if not has_secret]
    return Score(len(secrets), sum(secrets), len(harmless), sum(harmless))
