"""Spaces as a whole: listing them, their status, their settings and their queue."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from memory_service.domain.access import Caller, Readable, Writable
from memory_service.domain.errors import ConflictError, InvalidError
from memory_service.domain.memory import KINDS
from memory_service.domain.page import Page
from memory_service.domain.space import Space
from memory_service.domain.times import check_timezone
from memory_service.store import audit, backlog, erasure, jobs, reviews, spaces
from memory_service.store.backlog import Backlog
from memory_service.store.database import Database
from memory_service.store.spaces import Spaces


@dataclass(frozen=True, slots=True)
class Status:
    """A space's settings, its size and its queue.

    `retention_days` is the period in force: the space's own, or else the installation's.
    """

    retention_days: float | None
    reviewer: bool = False
    profile: bool = True
    timezone: str | None = None
    memories: int = 0
    sessions: int = 0
    queue: tuple[Backlog, ...] = ()

    @property
    def pending(self) -> int:
        return sum(b.jobs for b in self.queue if b.task in jobs.INDEXING and not b.failed)

    @property
    def failed(self) -> int:
        return sum(b.jobs for b in self.queue if b.failed)

    @property
    def errors(self) -> list[str]:
        return sorted({f"{b.task}: {b.error}" for b in self.queue if b.error})


@dataclass(frozen=True, slots=True)
class Expiring:
    """How many memories and scratchpad blocks a retention would erase at once."""

    memories: int = 0
    blocks: int = 0


@dataclass(frozen=True, slots=True)
class SpaceManager:
    database: Database
    spaces: Spaces
    has_llm: bool

    def page(self, caller: Caller, cursor: int, limit: int) -> Page[Space]:
        with self.database.read() as tx:
            return self.spaces.page(tx, caller.may_read, cursor, limit)

    def status(self, access: Readable) -> Status:
        with self.database.read() as tx:
            if (space := self.spaces.find(tx, access.name)) is None:
                return Status(self.spaces.retention_days)
            queue = tuple(backlog.summary(tx, space.pk))
            settings = space.retention_days, space.reviewer, space.profile, space.timezone
            return Status(*settings, *spaces.count(tx, space), queue)

    def timezone(self, access: Readable) -> str | None:
        """Give the space's time zone, without the counting that `status` does."""
        with self.database.read() as tx:
            space = self.spaces.find(tx, access.name)
        return space.timezone if space else None

    def expiring(self, access: Readable, days: float) -> Expiring:
        """Count what a retention of `days` would erase now. Nothing is changed."""
        with self.database.read() as tx:
            space = self.spaces.find(tx, access.name)
            counts = spaces.count_older(tx, space, days) if space else {}
        return Expiring(sum(counts.get(kind, 0) for kind in KINDS), counts.get("scratchpad", 0))

    def configure(self, access: Writable, changes: Mapping[str, Any]) -> None:
        """Change some of the space's settings, which `spaces.DEFAULT_SETTINGS` lists."""
        if changes.get("timezone") is not None:
            check_timezone(changes["timezone"])
        if changes.get("reviewer") and not self.has_llm:
            raise InvalidError(
                "The reviewer needs an LLM. Set MEMORY_LLM_MODEL and restart the service.",
                field="reviewer",
            )
        with self.database.write() as tx:
            space = self.spaces.find_or_create(tx, access.name)
            if "retention_days" in changes:
                # What has already run out must not come back with a longer period.
                while erasure.erase_expired(tx, space, 1000):
                    pass
                days = str(changes["retention_days"])
                audit.record(tx, access.caller.id, "set_retention", space.name, days)
            spaces.configure(tx, space, changes)

    def review(self, access: Writable) -> int:
        """Have the reviewer read all that it has not, and say how many sessions that is."""
        with self.database.write() as tx:
            space = self.spaces.find(tx, access.name, lock=True)
            if space is None or not space.reviewer:
                raise ConflictError(
                    'The reviewer is off. Turn it on first, with PATCH {"reviewer": true}.',
                    field="reviewer",
                )
            return reviews.request_unread(tx, space)

    def retry(self, access: Writable) -> int:
        """Queue the space's failed jobs again, and say how many they were."""
        with self.database.write() as tx:
            space = self.spaces.find(tx, access.name, lock=True)
            return jobs.retry_failed(tx, space.pk) if space else 0
