"""What a module of `formats/` implements: a reader of JSON records, or one of text."""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import ClassVar
from unicodedata import normalize

from memory_service.importers.records import (
    AmbiguousError,
    BadRecordError,
    FileRecord,
    Json,
    Skipped,
)
from memory_service.importers.sources import Source
from memory_service.importers.times import DateOrder

_MOST_NAMED = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    """The user's answers to what a file may leave open."""

    encoding: str | None = None
    order: DateOrder | None = None
    users: tuple[str, ...] = ()
    assistants: tuple[str, ...] = ()


class Reader(ABC):
    """Reads one file. A reader that is a `last_resort` is asked after all the others."""

    name: ClassVar[str]
    last_resort: ClassVar[bool] = False

    def __init__(self, source: Source, options: Options) -> None:
        self.source = source
        self.options = options


class TextReader(Reader):
    """Reads a file that is not JSON. In a folder or zip, it must end in one of `suffixes`."""

    suffixes: ClassVar[tuple[str, ...]]

    @classmethod
    @abstractmethod
    def recognises(cls, source: Source) -> bool:
        """Say, by its name and its `head`, whether the file is in this format."""

    @abstractmethod
    def read(self) -> Iterator[FileRecord]:
        """Yield what the file holds."""


class JsonReader(Reader):
    """Reads the top-level records of a JSON array or of JSON Lines, one at a time.

    A reader that `takes_the_rest` is given every record after the first that it recognises.
    """

    takes_the_rest: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def recognises(cls, record: Json) -> bool:
        """Say whether a record is in this format."""

    @abstractmethod
    def read(self, where: str, record: Json) -> Iterator[FileRecord]:
        """Yield what a record holds. A `BadRecordError` skips the rest of that record."""

    def finish(self) -> Iterator[FileRecord]:
        """Yield what was held back until the end of the file."""
        return iter(())

    def describe(self, record: Json) -> str:
        """Name the format for the user, given the first record in it."""
        return self.name


class Spool:
    """Holds records until their file has ended, in a temporary file once they are many."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # which has no name on disk, and goes when closed
        self._database.execute("CREATE TABLE records (rank, record)")

    def add(self, where: str, record: Json, rank: str = "") -> None:
        row = rank, json.dumps([where, record])
        self._database.execute("INSERT INTO records VALUES (?, ?)", row)

    def drain(self) -> Iterator[tuple[str, Json]]:
        """Yield the records by rank, and those of one rank in the order in which they came."""
        with closing(self._database):
            self._database.execute("CREATE INDEX by_rank ON records (rank)")
            for (row,) in self._database.execute("SELECT record FROM records ORDER BY rank, rowid"):
                where, record = json.loads(row)
                yield where, record


class MultiUserReader(JsonReader):
    """Reads a format in which one file may hold several users' records, each with its `user_id`.

    Nothing is yielded until all the users are known, since a space is one person's.
    """

    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source, options)
        self._spool = Spool()
        self._users: Counter[str] = Counter()

    @abstractmethod
    def convert(self, where: str, record: Json) -> Iterator[FileRecord]:
        """Yield what a record of the chosen user holds."""

    def read(self, where: str, record: Json) -> Iterator[FileRecord]:
        if user := user_of(record):
            self._users[user] += 1
        self._spool.add(where, record)
        return iter(())

    def finish(self) -> Iterator[FileRecord]:
        chosen = self._users.keys() & {normalize("NFC", user) for user in self.options.users}
        if not chosen and len(self._users) > (0 if self.options.users else 1):
            raise AmbiguousError(
                f"{self.source.name} holds the history of {listed(self._users)}. Choose whose to "
                "import with --user ID, or repeat that option to put several in one space."
            )
        for where, record in self._spool.drain():
            if chosen and user_of(record) not in (None, *chosen):
                yield Skipped(where, "another user's", routine=True)
            else:
                yield from guarded(where, self.convert(where, record))


def user_of(record: Json) -> str | None:
    user = record.get("user_id", record.get("userId"))
    return None if user in (None, "") else normalize("NFC", str(user))


def guarded(where: str, records: Iterator[FileRecord]) -> Iterator[FileRecord]:
    """Pass on what is read from one record, and turn a fault in that record into `Skipped`."""
    try:
        yield from records
    except BadRecordError as error:
        yield error.at(where)
    except RecursionError:
        yield Skipped(where, "nested too deeply")


def listed(names: Iterable[str]) -> str:
    """Quote the first few of some names from a file, for a message."""
    quoted = [repr(name[:60]) for name in names]
    more = len(quoted) - _MOST_NAMED
    return ", ".join(quoted[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
