"""Listing and withdrawing the lines of a space's profile."""

from dataclasses import dataclass

from memory_service.domain.access import Readable, Writable
from memory_service.domain.errors import NotFoundError
from memory_service.domain.ids import check_id
from memory_service.domain.page import Page
from memory_service.domain.profile import ProfileLine
from memory_service.domain.space import Space
from memory_service.store import audit, profile
from memory_service.store.database import Database, Transaction
from memory_service.store.spaces import Spaces


@dataclass(frozen=True, slots=True)
class Profile:
    database: Database
    spaces: Spaces

    def page(self, access: Readable, cursor: int, limit: int) -> Page[ProfileLine]:
        """List the lines in force, oldest first. There are none while the profile is off."""
        with self.database.read() as tx:
            space = self.spaces.find(tx, access.name)
            lines = profile.in_force(tx, space) if space and space.profile else []
        end = cursor + limit
        return Page(tuple(lines[cursor:end]), end if end < len(lines) else None)

    def get(self, access: Readable, line_id: str) -> ProfileLine:
        with self.database.read() as tx:
            return self._find(tx, access, line_id)[1]

    def withdraw(self, access: Writable, line_id: str) -> None:
        """Take a line out of the profile for good, and keep its turn."""
        with self.database.write() as tx:
            space, line = self._find(tx, access, line_id, lock=True)
            profile.withdraw(tx, space, line)
            audit.record(tx, access.caller.id, "withdraw_preference", space.name, line_id)

    def _find(
        self, tx: Transaction, access: Readable, line_id: str, *, lock: bool = False
    ) -> tuple[Space, ProfileLine]:
        check_id(line_id, "id")
        space = self.spaces.find(tx, access.name, lock=lock)
        lines = {line.id: line for line in profile.in_force(tx, space)} if space else {}
        if space is None or line_id not in lines:
            raise NotFoundError(f"The profile has no line with the id {line_id!r}.", field="id")
        return space, lines[line_id]
