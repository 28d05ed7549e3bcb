"""Listing sessions, and giving them titles."""

from dataclasses import dataclass, replace

from memory_service.domain.access import Readable, Writable
from memory_service.domain.errors import InvalidError, NotFoundError
from memory_service.domain.ids import check_id
from memory_service.domain.memory import Draft
from memory_service.domain.page import Page
from memory_service.domain.space import Session
from memory_service.service.erasure import Erasure
from memory_service.service.intake import Intake
from memory_service.store import erasure, identity, sessions, writes
from memory_service.store.database import Database
from memory_service.store.sessions import Order
from memory_service.store.spaces import Spaces

MAX_TITLE_CHARACTERS = 500


@dataclass(frozen=True, slots=True)
class Sessions:
    database: Database
    spaces: Spaces
    intake: Intake

    def page(
        self, access: Readable, cursor: int, limit: int, order: Order = "oldest"
    ) -> Page[Session]:
        """List the sessions that hold a message."""
        with self.database.read() as tx:
            space = self.spaces.find(tx, access.name)
            return sessions.page(tx, space, cursor, limit, order) if space else Page()

    def set_title(self, access: Writable, name: str, title: str | None) -> tuple[Session, Erasure]:
        """Redact and store a session's title, or with a blank one remove it. The old is erased."""
        draft, _ = self.intake.admit(title_draft(check_id(name, "session"), title or ""))
        with self.database.write() as tx:
            space = self.spaces.find(tx, access.name, lock=True)
            if space is None or (session := sessions.get(tx, space, name)) is None:
                raise NotFoundError(
                    f"This space has no session {name!r}. Store a message in it first.",
                    field="session",
                )
            if not draft.text:
                old = identity.ids_in_use(tx, space, [str(draft.id)])
                erasure.remove(tx, space, [pk for pk, _ in old.values()])
                identity.mark_erased(tx, space, old)  # so that no import brings it back
            elif draft.text != session.title:
                writes.overwrite(tx, space, draft)
        return replace(session, title=draft.text or None), Erasure(space.pk)


def title_draft(session: str, title: str) -> Draft:
    """Make the memory that holds a title, on one line."""
    if len(title) > MAX_TITLE_CHARACTERS:
        raise InvalidError(
            f"title must be at most {MAX_TITLE_CHARACTERS} characters.", field="title"
        )
    text = " ".join(title.split())
    return Draft(kind="title", id=sessions.title_id(session), session=session, text=text)
