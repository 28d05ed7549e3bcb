"""Sends records to a space in batches, and accounts for every one."""

import json
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypeVar

from memory_service.client import Client
from memory_service.domain.errors import (
    ConflictError,
    InvalidError,
    RateLimitedError,
    TooLargeError,
)
from memory_service.domain.times import utc_now
from memory_service.importers.records import (
    ExportRecord,
    FileRecord,
    NoteRecord,
    Skipped,
    TurnRecord,
)

T = TypeVar("T")

_BATCH_RECORDS = 500
_BATCH_BYTES = 4 * 1024**2
_OLD = "older than the space's retention period"

_Sendable = TurnRecord | NoteRecord | ExportRecord


@dataclass(slots=True)
class ImportReport:
    """The counts of what an import did.

    `present` counts what the space already had, or had deleted; `skipped` is by reason.

    `bad` counts the skipped records that a sound file would not have.
    """

    imported: int = 0
    present: int = 0
    redacted: int = 0
    bad: int = 0
    skipped: Counter[str] = field(default_factory=Counter)


class Importer:
    """Sends records to one space.

    `warn` is told of each bad record and each wait. `report` is current even after a failure.
    """

    def __init__(
        self,
        client: Client,
        warn: Callable[[str], None],
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.report = ImportReport()
        self._client = client
        self._warn = warn
        self._sleep = sleep
        self._has_waited = False

    def run(self, records: Iterable[FileRecord]) -> None:
        for batch in _batches(self._wanted(records)):
            self._send(batch)

    def _retention(self) -> tuple[float | None, datetime | None]:
        """The space's retention period in days, and the time before which nothing is kept."""
        days = self._retry_rate_limited(self._client.status).retention_days
        return days, utc_now() - timedelta(days=days) if days else None

    def _wanted(self, records: Iterable[FileRecord]) -> Iterator[_Sendable]:
        days, horizon = self._retention()
        for record in records:
            if isinstance(record, Skipped):
                self._skip(record)
            elif isinstance(record, ExportRecord) and record.body.get("type") == "space":
                self._send([record])  # at once, since it may bring a period of its own
                days, horizon = self._retention()
            elif (
                horizon
                and not isinstance(record, NoteRecord)
                and (record.time or horizon) < horizon
            ):
                if not self.report.skipped[_OLD]:
                    self._warn(
                        f"This space keeps memories for {days:g} days, so older history is left "
                        "out. To keep it, lengthen the retention period and import again."
                    )
                self._skip(Skipped(record.where, _OLD, routine=True))
            else:
                yield record

    def _skip(self, record: Skipped) -> None:
        self.report.skipped[record.reason] += 1
        if not record.routine:
            self.report.bad += 1
            self._warn(f"Skipped {record.where}: {record.reason}.")

    def _send(self, batch: list[_Sendable]) -> None:
        """Send a batch, and skip only the records that the service refuses.

        A request is stored whole or not at all, so halving a refused batch finds the bad record.
        """
        try:
            self._retry_rate_limited(lambda: self._post(batch))
        except (InvalidError, TooLargeError, ConflictError) as error:
            if len(batch) > 1:
                self._send(batch[: len(batch) // 2])
                self._send(batch[len(batch) // 2 :])
            elif not isinstance(error, ConflictError):
                reason = re.sub(r"^(messages\.0\.?|[Ll]ine 1:?) ?", "", error.detail)
                self._skip(Skipped(batch[0].where, reason.rstrip(".")))
            elif isinstance(batch[0], NoteRecord):  # its id is its text, so only its source differs
                self.report.present += 1
            else:
                self._skip(Skipped(batch[0].where, "already stored with other content"))

    def _post(self, batch: list[_Sendable]) -> None:
        first = batch[0]
        bodies = [record.body for record in batch if not isinstance(record, NoteRecord)]
        if isinstance(first, ExportRecord):
            loaded = self._client.import_records(bodies)
            added, present, redacted = loaded.imported, loaded.skipped, loaded.redacted
            for warning in loaded.warnings:
                self._warn(warning)
        else:
            written = (
                self._client.add(first.session, bodies, imported=True)
                if isinstance(first, TurnRecord)
                else self._client.remember(
                    first.text, id=first.id, metadata={"source": first.source}, imported=True
                )
            )
            added, present, redacted = written.added, len(batch) - written.added, written.redacted
        self.report.imported += added
        self.report.present += present
        self.report.redacted += redacted if added else 0

    def _retry_rate_limited(self, request: Callable[[], T]) -> T:
        while True:
            try:
                return request()
            except RateLimitedError as error:
                if not self._has_waited:
                    self._warn(f"Waiting for the service, and then going on: {error}")
                self._has_waited = True
                self._sleep(error.retry_after)


def _batches(records: Iterable[_Sendable]) -> Iterator[list[_Sendable]]:
    """Group records into runs that one request can carry.

    If the file turns out to be broken, the records before the fault are still yielded.
    """
    batch: list[_Sendable] = []
    size = 0
    try:
        for record in records:
            weight = (
                0 if isinstance(record, NoteRecord) else len(json.dumps(record.body, default=str))
            )
            full = len(batch) >= _BATCH_RECORDS or size + weight > _BATCH_BYTES
            if batch and (full or not _can_share_request(batch[0], record)):
                yield batch
                batch, size = [], 0
            batch.append(record)
            size += weight
    except (InvalidError, TooLargeError):
        yield from filter(None, [batch])
        raise
    yield from filter(None, [batch])


def _can_share_request(one: _Sendable, other: _Sendable) -> bool:
    if isinstance(one, TurnRecord) and isinstance(other, TurnRecord):
        return one.session == other.session
    return isinstance(one, ExportRecord) and isinstance(other, ExportRecord)
