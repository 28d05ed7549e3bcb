"""Listing, reading, editing and erasing single memories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from memory_service.domain.access import Readable, Writable
from memory_service.domain.errors import ForbiddenError, InvalidError, NotFoundError, StaleError
from memory_service.domain.filter import Filter
from memory_service.domain.ids import check_id
from memory_service.domain.memory import Memory
from memory_service.domain.messages import parts_after_edit, with_part_texts
from memory_service.domain.page import Page
from memory_service.domain.space import Space
from memory_service.service.erasure import Erasure
from memory_service.service.intake import Intake
from memory_service.service.scratchpad import etag
from memory_service.store import audit, erasure, identity, keyed_notes, memories, turns, writes
from memory_service.store.database import Database, Transaction
from memory_service.store.spaces import Spaces

_CHANGED = "This memory changed while you were editing it."


@dataclass(frozen=True, slots=True)
class Memories:
    database: Database
    spaces: Spaces
    intake: Intake

    def get(self, access: Readable, memory_id: str) -> Memory:
        with self.database.read() as tx:
            return self._find(tx, access, memory_id)[1]

    def page(
        self, access: Readable, only: Filter, cursor: int, limit: int, *, newest: bool = False
    ) -> Page[Memory]:
        """List the memories that pass a filter."""
        with self.database.read() as tx:
            space = self.spaces.find(tx, access.name)
            return memories.page(tx, space, only, cursor, limit, newest=newest) if space else Page()

    def history(
        self,
        access: Readable,
        session: str,
        cursor: int,
        limit: int,
        *,
        newest: bool = False,
        originals: bool = False,
    ) -> Page[Memory]:
        """List a session's messages, and with `originals` also each as it was sent."""
        check_id(session, "session")
        with self.database.read() as tx:
            if (space := self.spaces.find(tx, access.name)) is None:
                return Page()
            return memories.history(
                tx, space, session, cursor, limit, newest=newest, originals=originals
            )

    def around(self, access: Readable, memory_id: str, before: int, after: int) -> list[Memory]:
        """List a turn with up to `before` and `after` others of its session, in order."""
        with self.database.read() as tx:
            space, turn = self._find(tx, access, memory_id)
            return turns.around(tx, space, turn, before, after)

    def edit_parts(
        self, access: Writable, memory_id: str, texts: Sequence[str], *, if_match: str
    ) -> int:
        """Give each of a memory's parts a new text, and say how many things were redacted.

        Raises `StaleError` if the memory no longer has the ETag `if_match`, unless it already says
        this, as it does when an edit is sent twice.
        """
        with self.database.write() as tx:
            space, old = self._find(tx, access, memory_id, lock=True)
            is_stale = if_match != etag(old)
            if is_stale and len(texts) != len(old.all_parts):
                raise StaleError(_CHANGED)
            text, parts, redacted = self.intake.text(*with_part_texts(old, texts))
            if (text, parts) != (old.text, old.parts):
                if is_stale:
                    raise StaleError(_CHANGED)
                _check_not_emptied(old, text)
                _store_edit(tx, access, space, old, replace(old, text=text, parts=parts))
        return redacted

    def edit(
        self,
        access: Writable,
        memory_id: str,
        *,
        text: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> tuple[Memory, int, Erasure]:
        """Replace a memory's text, its metadata or both.

        Returns the edited memory, how many things were redacted, and the erasure of the old one.
        """
        new_text, _, in_text = self.intake.text(text or "")
        new_metadata, in_metadata = self.intake.metadata(metadata or {})
        with self.database.write() as tx:
            space, old = self._find(tx, access, memory_id, lock=True)
            if text is not None:
                _check_not_emptied(old, text)
            new = old if metadata is None else replace(old, metadata=new_metadata)
            if text is not None and new_text != old.text:
                parts = parts_after_edit(old.parts, old.text, new_text)
                new = replace(new, text=new_text, parts=parts)
            if identity.fingerprint(new) != identity.fingerprint(old):
                new = _store_edit(tx, access, space, old, new)
        return new, in_text + in_metadata, Erasure(space.pk)

    def erase(
        self, access: Writable, memory_id: str, *, by_model: bool = False, tombstone: bool = True
    ) -> Erasure:
        """Erase a memory and what was written from it. A model may not erase a standing rule.

        A note that leaves no `tombstone` can be stored again under its id.
        """
        with self.database.write() as tx:
            space, memory = self._find(tx, access, memory_id, lock=True)
            if by_model and memory.kind == "procedural":
                raise ForbiddenError("A model cannot delete a standing rule; a person must.")
            if tombstone:
                erasure.erase(tx, space, [memory.pk])
            elif memory.kind == "message":
                raise InvalidError("An erased turn always leaves a tombstone.", field="tombstone")
            else:
                erasure.remove(tx, space, [memory.pk])
            audit.record(tx, access.caller.id, "erase_memory", space.name, audit.target_for(memory))
        return Erasure(space.pk)

    def _find(
        self, tx: Transaction, access: Readable, memory_id: str, *, lock: bool = False
    ) -> tuple[Space, Memory]:
        check_id(memory_id, "id")
        space = self.spaces.find(tx, access.name, lock=lock)
        if space is None or (memory := memories.get(tx, space, memory_id)) is None:
            raise NotFoundError(f"This space has no memory with the id {memory_id!r}.", field="id")
        return space, memory


def _check_not_emptied(memory: Memory, text: str) -> None:
    if memory.kind != "message" and keyed_notes.is_blank(text):
        raise InvalidError("A note cannot be empty. Delete it instead.", field="text")


def _store_edit(
    tx: Transaction, access: Writable, space: Space, old: Memory, new: Memory
) -> Memory:
    stored = writes.rewrite(tx, space, old, new)
    audit.record(tx, access.caller.id, "edit_memory", space.name, audit.target_for(old))
    return stored
