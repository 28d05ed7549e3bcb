"""Erasing sessions and spaces, and checking whether an erasure has finished."""

from dataclasses import dataclass

from memory_service.domain.access import Administrator, Writable
from memory_service.domain.ids import check_id
from memory_service.store import audit, backlog, erasure, sessions
from memory_service.store.database import Database
from memory_service.store.spaces import Spaces
from memory_service.worker.erasing import ErasureJobs


@dataclass(frozen=True, slots=True)
class Erasure:
    """A handle on an erasure that holds for every read, though its bytes may not be gone yet."""

    space: int | None


@dataclass(frozen=True, slots=True)
class Eraser:
    database: Database
    spaces: Spaces
    erasing: ErasureJobs

    def session(self, access: Writable, session: str) -> Erasure:
        check_id(session, "session")
        with self.database.write() as tx:
            space = self.spaces.find(tx, access.name, lock=True)
            if space and (pk := sessions.find(tx, space, session)) is not None:
                erasure.erase_session(tx, space, pk)
                target = audit.target_for_session(session)
                audit.record(tx, access.caller.id, "erase_session", space.name, target)
        return Erasure(space.pk if space else None)

    def space(self, access: Writable) -> Erasure:
        with self.database.write() as tx:
            if space := self.spaces.find(tx, access.name, lock=True):
                erasure.erase_space(tx, space)
                audit.record(tx, access.caller.id, "erase_space", space.name)
        return Erasure(space.pk if space else None)

    def finished(self, begun: Erasure) -> bool:
        """Whether the index and the database's log have been cleared of what was erased."""
        with self.database.read() as tx:
            return not backlog.is_erasing(tx, begun.space)

    def compact(self, access: Administrator) -> None:
        """Rewrite the index and SQLite's file without the room that erased data took."""
        self.erasing.compact()
