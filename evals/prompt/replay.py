"""Reads a file that `memory-service import` takes into the order in which it was said."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from memory_service.domain.errors import InvalidError
from memory_service.domain.messages import parse_message
from memory_service.importers.records import (
    ExportRecord,
    FileRecord,
    NoteRecord,
    Skipped,
    TurnRecord,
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
        if isinstance(record, Skipped):
            if not record.routine:
                warn(f"Skipped {record.where}: {record.reason}.")
        elif isinstance(record, NoteRecord):
            timed.append((_UNDATED, record))
        elif isinstance(record, TurnRecord) or record.body.get("type") == "memory":
            time = record.time or _UNDATED
            if session := _session(record):
                time = reached[session] = max(time, reached.get(session, _UNDATED))
            timed.append((time, record))
    return [record for _, record in sorted(timed, key=lambda pair: pair[0])]


def user_messages(records: Iterable[FileRecord]) -> Iterator[UserMessage]:
    for place, record in enumerate(records):
        if isinstance(record, TurnRecord | ExportRecord) and (text := _user_text(record)).strip():
            yield UserMessage(place, _session(record), record.time, text)


def _session(record: TurnRecord | ExportRecord) -> str:
    if isinstance(record, TurnRecord):
        return record.session
    return str(record.body.get("session") or "")


def _user_text(record: TurnRecord | ExportRecord) -> str:
    if isinstance(record, ExportRecord):
        return str(record.body.get("text") or "") if record.body.get("role") == "user" else ""
    with suppress(InvalidError):  # the importer reports it when it is sent
        draft = parse_message(record.body, session=record.session)
        return draft.text if draft.role == "user" else ""
    return ""
