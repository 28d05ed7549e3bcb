"""The records that a file is read into, and helpers for checking their JSON.

Each record's `where` is its place in the file, for messages to the user.
"""

import json
from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b
from typing import Any, Literal
from unicodedata import normalize

from memory_service.domain.errors import InvalidError
from memory_service.domain.memory import Draft

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class NewMemory:
    """A turn or a note, with an id that is the same on every run.

    It counts as imported already if the space has, or has erased, any of the ids in `unless`.
    """

    where: str
    draft: Draft
    unless: tuple[str, ...] = ()

    @property
    def time(self) -> datetime | None:
        return self.draft.created_at


@dataclass(frozen=True, slots=True)
class Title:
    """A session's title, which follows its turns."""

    where: str
    session: str
    text: str


@dataclass(frozen=True, slots=True)
class WholeDocument:
    """Follows the notes of a document that was read to its end. `ids` are all that they have."""

    where: str
    path: str
    ids: frozenset[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class ExportRecord:
    """A line of one of our own exports."""

    where: str
    body: Json
    time: datetime | None


@dataclass(frozen=True, slots=True)
class Recognised:
    """Names the format of the records that follow. `where` is the file."""

    where: str
    format: str


@dataclass(frozen=True, slots=True)
class Notice:
    """Something about a file that the user should be told, though it is imported."""

    where: str
    text: str


@dataclass(frozen=True, slots=True)
class Skipped:
    """A record that is left out. It is `routine` if a sound file is expected to have such."""

    where: str
    reason: str
    routine: bool = False


@dataclass(frozen=True, slots=True)
class SkippedFile:
    """A file of a zip or folder that could not be read. `message` names it and says why.

    It is `unfinished` if it holds history that the import has not brought in.
    """

    where: str
    message: str
    unfinished: bool = False


FileRecord = (
    NewMemory | Title | WholeDocument | ExportRecord | Recognised | Notice | Skipped | SkippedFile
)


class BadRecordError(ValueError):
    """One record cannot be used, and the rest of the file can. The message says why."""

    def __init__(self, reason: str, *, routine: bool = False) -> None:
        super().__init__(reason)
        self.routine = routine

    def at(self, where: str) -> Skipped:
        return Skipped(where, str(self), self.routine)


class AmbiguousError(InvalidError):
    """A file can be read in two ways. The message names the option that settles it."""


def digest(*values: object) -> str:
    """Make an id from JSON values.

    This must never change, or importing a file again would store all of it a second time.
    """
    return blake2b(json.dumps(values, sort_keys=True).encode(), digest_size=10).hexdigest()


def spellings(value: Any) -> tuple[Any, Any, Any]:
    """Give a JSON value with its text composed, as it is, and decomposed.

    Ids are made from the first. Release 0.1.0 made them from the text as it was, so a file that
    it imported is known by one of the others.
    """
    return in_form("NFC", value), value, in_form("NFD", value)


def in_form(form: Literal["NFC", "NFD"], value: Any) -> Any:
    """Put every string of a JSON value in one Unicode normal form."""
    if isinstance(value, dict):
        return {in_form(form, name): in_form(form, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [in_form(form, item) for item in value]
    return normalize(form, value) if isinstance(value, str) else value


def expect_object(value: object, what: str) -> Json:
    if not isinstance(value, dict):
        raise BadRecordError(f"{what} is not a JSON object")
    return value


def expect_list(value: object, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise BadRecordError(f"{what} is not a list")
    return value


def object_in(record: Json, name: str) -> Json:
    """Return a field that is an object if it is filled in."""
    return expect_object(record.get(name) or {}, name)


def objects_in(record: Json, name: str) -> list[Json]:
    """Return a field that is a list of objects if it is filled in. Nulls in it are dropped."""
    items = expect_list(record.get(name) or [], name)
    return [expect_object(item, f"an item of {name}") for item in items if item is not None]


def first_of(record: Json, *names: str) -> Any:
    """The value of the first of these fields that is filled in."""
    return next((record[name] for name in names if record.get(name) not in (None, "")), None)
