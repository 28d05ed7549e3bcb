"""Sends records to a space in batches, and accounts for every one."""

import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from functools import partial
from typing import NamedTuple, TypeVar

from memory_client import Client, Imported
from memory_service.domain.errors import (
    ConflictError,
    InvalidError,
    RateLimitedError,
    TooLargeError,
)
from memory_service.domain.times import offset_of, to_iso, to_iso_with_offset, utc_now
from memory_service.importers.outdated import outdated_ids
from memory_service.importers.records import (
    ExportRecord,
    FileRecord,
    Json,
    NewMemory,
    Notice,
    Recognised,
    Skipped,
    SkippedFile,
    Title,
    WholeDocument,
)

T = TypeVar("T")

_BATCH_RECORDS = 500
_BATCH_BYTES = 4 * 1024**2
_OLD = "older than the space's retention period"
_UNREADABLE = "a file that cannot be read"


@dataclass(slots=True)
class ImportReport:
    """The counts of what an import did, or in a dry run would do.

    `present` counts what the space already had, or had deleted; `skipped` is by reason.

    `bad` counts the skipped records that a sound file would not have, and `unfinished` names the
    files of a zip or folder whose history is not all in. `outdated` counts, by document, the
    stored paragraphs that it no longer has. `formats` and `found` describe what was read.
    """

    imported: int = 0
    present: int = 0
    redacted: int = 0
    bad: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    unfinished: list[str] = field(default_factory=list)
    outdated: Counter[str] = field(default_factory=Counter)
    formats: list[Recognised] = field(default_factory=list, compare=False)
    found: Counter[str] = field(default_factory=Counter, compare=False)


class _Line(NamedTuple):
    """A record in the form of a line of an export, which is how the service takes it."""

    where: str
    body: Json


class Importer:
    """Sends records to one space. With no client it only counts them, all as new.

    `warn` is told of each bad record and each wait. `report` is current even after a failure.
    With `replace`, each document's outdated paragraphs are erased. A `dry_run` changes nothing.
    """

    def __init__(
        self,
        client: Client | None,
        warn: Callable[[str], None],
        sleep: Callable[[float], None] = time.sleep,
        *,
        replace: bool = False,
        dry_run: bool = False,
    ) -> None:
        self.report = ImportReport()
        self._client = client
        self._warn = warn
        self._sleep = sleep
        self._replace = replace
        self._dry_run = dry_run
        self._has_waited = False
        self._documents: list[WholeDocument] = []
        self._sessions: set[str] = set()

    def run(self, records: Iterable[FileRecord]) -> None:
        for batch in _batches(self._lines(records)):
            self._send(batch)
        if self._client:
            self._find_outdated(self._client)

    def _lines(self, records: Iterable[FileRecord]) -> Iterator[_Line]:
        """Yield what is to be stored, and take note of all else."""
        days = self._retention_days()
        for record in records:
            if isinstance(record, Title):
                body = {"type": "session", "id": record.session, "title": record.text}
                yield _Line(record.where, body)
            elif not isinstance(record, NewMemory | ExportRecord):
                self._note(record)
            elif isinstance(record, ExportRecord) and record.body.get("type") == "space":
                # At once, since it may bring a period of its own.
                self._send([_Line(record.where, record.body)])
                days = self._retention_days()
            elif days and record.time and record.time < utc_now() - timedelta(days=days):
                if not self.report.skipped[_OLD]:
                    self._warn(
                        f"This space keeps memories for {days:g} days, so older history is left "
                        "out. To keep it, lengthen the retention period and import again."
                    )
                self._note(Skipped(record.where, _OLD, routine=True))
            else:
                body = line_of(record) if isinstance(record, NewMemory) else record.body
                self._count(body)
                yield _Line(record.where, body)

    def _retention_days(self) -> float | None:
        return self._patiently(self._client.status).retention_days if self._client else None

    def _note(self, record: WholeDocument | Recognised | Notice | Skipped | SkippedFile) -> None:
        match record:
            case WholeDocument():
                self._documents.append(record)
            case Recognised():
                self.report.formats.append(record)
            case Notice():
                self._warn(record.text)
            case Skipped():
                self.report.skipped[record.reason] += 1
                if not record.routine:
                    self.report.bad += 1
                    self._warn(f"Skipped {record.where}: {record.reason}.")
            case SkippedFile():
                self.report.skipped[_UNREADABLE] += 1
                self.report.bad += 1
                self.report.unfinished += [record.where] * record.unfinished
                self._warn(f"Skipped: {record.message}")

    def _count(self, line: Json) -> None:
        if line.get("type") == "memory" and line.get("kind") == "message":
            self._sessions.add(str(line.get("session")))
            self.report.found["sessions"] = len(self._sessions)
            self.report.found["turns"] += 1
        elif line.get("type") in ("memory", "block"):
            self.report.found["notes" if line["type"] == "memory" else "blocks"] += 1

    def _send(self, batch: list[_Line]) -> None:
        """Send a batch, and skip only the records that the service refuses.

        A request is stored whole or not at all, so halving a refused batch finds the bad record.
        """
        try:
            loaded = self._patiently(lambda: self._post([line.body for line in batch]))
        except (InvalidError, TooLargeError, ConflictError) as error:
            if len(batch) > 1:
                self._send(batch[: len(batch) // 2])
                self._send(batch[len(batch) // 2 :])
            elif isinstance(error, ConflictError):
                self._note(Skipped(batch[0].where, "already stored with other content"))
            else:
                reason = re.sub(r"^[Ll]ine 1:? ?", "", error.detail)
                self._note(Skipped(batch[0].where, reason.rstrip(".")))
            return
        self.report.imported += loaded.imported
        self.report.present += loaded.skipped
        self.report.redacted += loaded.redacted if loaded.imported else 0
        for warning in loaded.warnings:
            self._warn(warning)

    def _post(self, lines: list[Json]) -> Imported:
        if self._client:
            return self._client.import_records(lines, dry_run=self._dry_run)
        memories = sum(line.get("type") in ("memory", "block") for line in lines)
        return Imported(imported=memories, skipped=0, redacted=0)

    def _find_outdated(self, client: Client) -> None:
        for path, note_id in self._patiently(lambda: list(outdated_ids(client, self._documents))):
            if self._replace and not self._dry_run:
                # With no tombstone, the paragraph comes back if the document takes it back.
                self._patiently(partial(client.forget, note_id, tombstone=False))
            self.report.outdated[path] += 1

    def _patiently(self, request: Callable[[], T]) -> T:
        """Make a request, and repeat it for as long as the service asks for a wait."""
        while True:
            try:
                return request()
            except RateLimitedError as error:
                if not self._has_waited:
                    self._warn(f"Waiting for the service, and then going on: {error}")
                self._has_waited = True
                self._sleep(error.retry_after)


def line_of(record: NewMemory) -> Json:
    """Write a new memory as a line of an export. One with no time is dated now."""
    draft, now = record.draft, utc_now()
    names = ("id", "kind", "session", "role", "name", "agent", "key", "metadata", "origin")
    optional = {name: getattr(draft, name) for name in names}
    created_at = draft.created_at or now
    optional |= {"parts": [asdict(part) for part in draft.parts], "unless": record.unless}
    return {name: value for name, value in optional.items() if value} | {
        "type": "memory",
        "text": draft.text,
        "created_at": to_iso_with_offset(created_at),
        "utc_offset": offset_of(created_at),
        "updated_at": to_iso(now),
    }


def _batches(lines: Iterable[_Line]) -> Iterator[list[_Line]]:
    """Group lines into runs that one request can carry.

    If the file turns out to be broken, the lines before the fault are still yielded.
    """
    batch: list[_Line] = []
    size = 0
    try:
        for line in lines:
            weight = len(json.dumps(line.body, default=str))
            if batch and (len(batch) >= _BATCH_RECORDS or size + weight > _BATCH_BYTES):
                yield batch
                batch, size = [], 0
            batch.append(line)
            size += weight
    except (InvalidError, TooLargeError):
        yield from filter(None, [batch])
        raise
    yield from filter(None, [batch])
