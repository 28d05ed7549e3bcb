"""Reads a file that `memory-service import` takes into the order in which it was said."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from memory_service.importers.records import (
    ExportRecord,
    FileRecord,
    NewMemory,
    Skipped,
    SkippedFile,
)

_UNDATED = datetime.min.replace(tzinfo=UTC)


class UserMessage(NamedTuple):
    """What a user said, and its place among the records."""

    place: int
    session: str
    time: datetime | None
    text: str


def in_time_order(records: Iterable[FileRecord], warn: Callable[[str], None]) -> list[FileRecord]:
    """The turns and notes, oldest first. A session keeps its order, whatever its times say.

    The rest of an export is left out: its retention period or its reviewer would change the replay.
    """
    timed: list[tuple[datetime, FileRecord]] = []
    reached: dict[str, datetime] = {}
    for record in records:
        if isinstance(record, Skipped) and not record.routine:
            warn(f"Skipped {record.where}: {record.reason}.")
        elif isinstance(record, SkippedFile):
            warn(f"Skipped: {record.message}")
        elif isinstance(record, NewMemory) or (
            isinstance(record, ExportRecord) and record.body.get("type") == "memory"
        ):
            time = record.time or _UNDATED
            if session := _field(record, "session"):
                time = reached[session] = max(time, reached.get(session, _UNDATED))
            timed.append((time, record))
    return [record for _, record in sorted(timed, key=lambda pair: pair[0])]


def user_messages(records: Iterable[FileRecord]) -> Iterator[UserMessage]:
    for place, record in enumerate(records):
        if not isinstance(record, NewMemory | ExportRecord) or _field(record, "role") != "user":
            continue
        if (text := _field(record, "text")).strip():
            yield UserMessage(place, _field(record, "session"), record.time, text)


def _field(record: NewMemory | ExportRecord, name: str) -> str:
    value = getattr(record.draft, name) if isinstance(record, NewMemory) else record.body.get(name)
    return str(value or "")
