"""The background half of erasure: the index, SQLite's log, expiry and compaction."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import get_args

from memory_service.domain.times import to_iso
from memory_service.index.protocol import Index
from memory_service.store import erasure, installation, jobs, spaces
from memory_service.store.database import Database, Transaction
from memory_service.store.jobs import Job, Task
from memory_service.store.spaces import Spaces
from memory_service.worker.job_steps import BatchState, Commit, JobStep, finish
from memory_service.worker.runner import PeriodicTask

_ROWS_AT_ONCE = 1000
_ROWS_A_DROP = 250  # on SQLite, every space's writes wait for these
_COMPACT_AFTER = timedelta(hours=6)
_CLOCK_SKEW = timedelta(minutes=5)  # between machines
_ALL_BUT_THE_DROP = tuple(task for task in get_args(Task) if task != "drop_space")


@dataclass(frozen=True, slots=True)
class ErasureJobs:
    """The jobs and periodic tasks that remove the last traces of what was erased."""

    database: Database
    index: Index
    spaces: Spaces

    def lanes(self) -> list[list[JobStep]]:
        """Return the steps, grouped by the thread that runs them."""
        return [
            [JobStep("scrub", self._scrub, _ROWS_AT_ONCE), JobStep("drop_space", self._drop_space)],
            [JobStep("remove", self._remove, _ROWS_AT_ONCE)],
        ]

    def periodic_tasks(self) -> list[PeriodicTask]:
        return [
            PeriodicTask("expiry", timedelta(seconds=5), self.erase_expired),
            PeriodicTask("compaction", timedelta(minutes=1), self.compact_if_due),
        ]

    def erase_expired(self) -> None:
        """Erase the memories that are past their expiry or their space's retention."""
        with self.database.read() as tx:
            pks = self.spaces.with_expired(tx)
        for pk in pks:
            erased = _ROWS_AT_ONCE
            while erased >= _ROWS_AT_ONCE:
                with self.database.write() as tx:
                    space = self.spaces.by_pk(tx, pk, lock=True)
                    erased = erasure.erase_expired(tx, space, _ROWS_AT_ONCE) if space else 0

    def compact_if_due(self) -> None:
        """Compact once the oldest removal since the last compaction is old enough.

        One that lies in the future has no known age, as the clock was set back, and counts too.
        """
        with self.database.read() as tx:
            since = installation.get(tx, "first_removal")
        age = self.spaces.clock() - datetime.fromisoformat(since) if since else timedelta(0)
        if not -_CLOCK_SKEW < age < _COMPACT_AFTER:
            self.compact()

    def compact(self) -> None:
        """Rewrite the index and SQLite's file without what was erased."""
        with self.database.read() as tx:
            last = installation.get(tx, "last_removal")
        self.index.compact()
        self.database.vacuum()
        with self.database.write() as tx:
            installation.clear(tx, "first_removal")
            if installation.get(tx, "last_removal") != last:
                self._note_removal(tx)

    def _scrub(self, batch: Sequence[Job]) -> Commit:
        self.database.scrub()
        return finish

    def _remove(self, batch: Sequence[Job]) -> Commit:
        self.index.remove([job.subject for job in batch])
        return self._removed

    def _drop_space(self, batch: Sequence[Job]) -> Commit:
        """Delete some of an erased space's rows and, when none is left, its vectors."""
        space = batch[0].subject
        with self.database.write() as tx:
            spaces.lock(tx, [space])
            empty = erasure.drop_some(tx, space, _ROWS_A_DROP)
            # A running job could yet write vectors, so the index is cleared only after it.
            quiet = jobs.cancel(tx, space, _ALL_BUT_THE_DROP)
        if not empty:
            return _leave_queued
        self.database.scrub()
        if not quiet:
            time.sleep(0.1)
            return _leave_queued
        self.index.remove_space(space)
        return self._removed

    def _removed(self, tx: Transaction, state: BatchState) -> None:
        finish(tx, state)
        self._note_removal(tx)

    def _note_removal(self, tx: Transaction) -> None:
        now = to_iso(self.spaces.clock())
        installation.put_if_unset(tx, "first_removal", now)
        installation.put(tx, "last_removal", now)


def _leave_queued(tx: Transaction, state: BatchState) -> None:
    """Leave the job in the queue."""
