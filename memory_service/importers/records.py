"""What a file is read into. Each value knows where in the file it came from."""

import json
from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    """`body` is a message as the service takes it, with an id that is the same on every run."""

    where: str
    session: str
    body: Json
    time: datetime | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Note:
    where: str
    id: str
    text: str
    source: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Exported:
    """A line of one of our own exports."""

    where: str
    body: Json
    time: datetime | None


@dataclass(frozen=True, slots=True)
class Skipped:
    """A bad record, or if `routine` one that a sound file is expected to have."""

    where: str
    reason: str
    routine: bool = False


Record = Turn | Note | Exported | Skipped


class BadRecordError(ValueError):
    """One record cannot be used, and the rest of the file can. The message says why."""

    def __init__(self, reason: str, *, routine: bool = False) -> None:
        super().__init__(reason)
        self.routine = routine

    def at(self, where: str) -> Skipped:
        return Skipped(where, str(self), self.routine)


def digest(*values: object) -> str:
    """An id made from JSON values. Changing how would make the next import store all again."""
    return blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=10).hexdigest()


def expect_object(value: object, what: str) -> Json:
    if not isinstance(value, dict):
        raise BadRecordError(f"{what} is not a JSON object")
    return value


def expect_list(value: object, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise BadRecordError(f"{what} is not a list")
    return value


def first_of(record: Json, *names: str) -> Any:
    """The value of the first of these fields that is filled in."""
    return next((record[name] for name in names if record.get(name) not in (None, "")), None)
