"""The records that a file is read into, and helpers for checking their JSON.

Each record's `where` is its place in the file, for messages to the user.
"""

import json
from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class TurnRecord:
    """One turn of a conversation.

    `body` is a message as the service takes it, with an id that is the same on every run.
    """

    where: str
    session: str
    body: Json
    time: datetime | None


@dataclass(frozen=True, slots=True, kw_only=True)
class NoteRecord:
    """One paragraph of a text file. `source` is the file's name."""

    where: str
    id: str
    text: str
    source: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ExportRecord:
    """A line of one of our own exports."""

    where: str
    body: Json
    time: datetime | None


@dataclass(frozen=True, slots=True)
class Skipped:
    """A record that is left out. It is `routine` if a sound file is expected to have such."""

    where: str
    reason: str
    routine: bool = False


FileRecord = TurnRecord | NoteRecord | ExportRecord | Skipped


class BadRecordError(ValueError):
    """One record cannot be used, and the rest of the file can. The message says why."""

    def __init__(self, reason: str, *, routine: bool = False) -> None:
        super().__init__(reason)
        self.routine = routine

    def at(self, where: str) -> Skipped:
        return Skipped(where, str(self), self.routine)


def digest(*values: object) -> str:
    """Make an id from JSON values.

    This must never change, or importing a file again would store all of it a second time.
    """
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
