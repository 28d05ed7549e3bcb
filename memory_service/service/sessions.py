"""Listing sessions, giving them titles, and saying which of their turns a prompt leaves out."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from memory_service.domain.access import Readable, Writable
from memory_service.domain.errors import InvalidError, NotFoundError
from memory_service.domain.ids import check_id
from memory_service.domain.memory import Draft, Memory
from memory_service.domain.page import Page
from memory_service.domain.space import MAX_TITLE_CHARACTERS, Session, SessionFilter
from memory_service.prompt.window import InView
from memory_service.service.erasure import Erasure
from memory_service.service.intake import Intake
from memory_service.store import erasure, identity, sessions, turns, writes
from memory_service.store.database import Database
from memory_service.store.sessions import Order
from memory_service.store.spaces import Spaces


@dataclass(frozen=True, slots=True, kw_only=True)
class Coverage:
    """A session's stored messages, by what a prompt did with them.

    `instructions` counts system and developer messages, which no prompt repeats.
    """

    shown: int = 0
    dropped: int = 0
    instructions: int = 0
    last_dropped: tuple[Memory, ...] = ()


@dataclass(frozen=True, slots=True)
class Sessions:
    database: Database
    spaces: Spaces
    intake: Intake

    def page(
        self,
        access: Readable,
        cursor: int,
        limit: int,
        order: Order = "oldest",
        only: SessionFilter | None = None,
    ) -> Page[Session]:
        """List the sessions that hold a message."""
        with self.database.read() as tx:
            space = self.spaces.find(tx, access.name)
            return sessions.page(tx, space, cursor, limit, order, only) if space else Page()

    def get(self, access: Readable, name: str) -> Session | None:
        """Describe a session, if it holds a message."""
        check_id(name, "session")
        with self.database.read() as tx:
            space = self.spaces.find(tx, access.name)
            return sessions.get(tx, space, name) if space else None

    def titles(self, access: Readable, names: Collection[str]) -> dict[str, str]:
        """Give the titles of those of these sessions that have one."""
        with self.database.read() as tx:
            space = self.spaces.find(tx, access.name)
            return sessions.titles(tx, space, names) if space else {}

    def coverage(self, access: Readable, name: str, view: InView, limit: int) -> Coverage:
        """Count the messages in and out of a prompt's view, and load the last that it dropped."""
        with self.database.read() as tx:
            if (space := self.spaces.find(tx, access.name)) is None:
                return Coverage()
            stored, spoken, earlier = turns.count_before(tx, space, name, view.first)
            last = turns.last_before(tx, space, name, view.first, limit + 1)
        dropped = max(earlier - (view.pinned is not None), 0)
        return Coverage(
            shown=spoken - dropped,
            dropped=dropped,
            instructions=stored - spoken,
            last_dropped=tuple(turn for turn in last if turn.seq != view.pinned)[-limit:],
        )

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
