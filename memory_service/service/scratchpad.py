"""The scratchpad: named blocks of text for a space or a session, safe for several writers."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from memory_service.domain.access import Readable, Writable
from memory_service.domain.errors import (
    ConflictError,
    NotFoundError,
    StaleError,
    TooLargeError,
)
from memory_service.domain.ids import check_id
from memory_service.domain.memory import Draft, Memory
from memory_service.domain.space import Space
from memory_service.service.erasure import Erasure
from memory_service.service.intake import Intake
from memory_service.store import audit, blocks, erasure, memories, writes
from memory_service.store.blocks import MAX_BLOCK_CHARACTERS, MAX_BLOCKS
from memory_service.store.database import Database, Transaction
from memory_service.store.spaces import Spaces


@dataclass(frozen=True, slots=True)
class BlockRef:
    """A block's name and scope, with the writer's preconditions (RFC 9110 §13.1).

    `if_match` lists acceptable ETags, or is `("*",)` for any. `if_absent` is `If-None-Match: *`.
    """

    name: str
    session: str | None = None
    if_match: tuple[str, ...] | None = None
    if_absent: bool = False

    def within(self, session: str | None) -> Self:
        return dataclasses.replace(self, session=session)

    @property
    def id(self) -> str:
        session = self.session if self.session is None else check_id(self.session, "session")
        return blocks.block_id(session, check_id(self.name, "name"))


def etag(block: Memory) -> str:
    """The block's ETag, which changes with every write to it."""
    return f'"{block.pk}"'


@dataclass(frozen=True, slots=True)
class Scratchpad:
    """Reads and edits blocks. An edit returns the new block and the number of redactions."""

    database: Database
    spaces: Spaces
    intake: Intake

    def blocks(self, access: Readable, session: str | None) -> list[Memory]:
        if session is not None:
            check_id(session, "session")
        with self.database.read() as tx:
            space = self.spaces.find(tx, access.name)
            return blocks.in_scope(tx, space, session) if space else []

    def get(self, access: Readable, ref: BlockRef) -> Memory:
        with self.database.read() as tx:
            return _require_block(_load_checked(tx, self.spaces.find(tx, access.name), ref), ref)

    def put(self, access: Writable, ref: BlockRef, text: str) -> tuple[Memory, int]:
        return self._change(access, ref, lambda _: text)

    def append(self, access: Writable, ref: BlockRef, text: str) -> tuple[Memory, int]:
        """Add a line, making the block if need be."""

        def appended(old: Memory | None) -> str:
            if old is None or not old.text:
                return text
            joined = old.text.endswith("\n") or text.startswith("\n")
            return old.text + ("" if joined else "\n") + text

        return self._change(access, ref, appended)

    def replace(self, access: Writable, ref: BlockRef, old: str, new: str) -> tuple[Memory, int]:
        """Replace a passage that occurs exactly once."""

        def replaced(block: Memory | None) -> str:
            text = _require_block(block, ref).text
            if (count := text.count(old)) != 1:
                raise ConflictError(
                    f"The passage to replace occurs {count} times in the block. Read the block "
                    "again, and quote enough of it to match once.",
                    field="old",
                )
            return text.replace(old, new)

        return self._change(access, ref, replaced)

    def delete(self, access: Writable, ref: BlockRef) -> Erasure:
        with self.database.write() as tx:
            space = self.spaces.find_or_create(tx, access.name)
            block = _require_block(_load_checked(tx, space, ref), ref)
            erasure.erase(tx, space, [block.pk])
            audit.record(tx, access.caller.id, "erase_block", space.name, block.id)
        return Erasure(space.pk)

    def _change(
        self, access: Writable, ref: BlockRef, rewrite: Callable[[Memory | None], str]
    ) -> tuple[Memory, int]:
        with self.database.write() as tx:
            space = self.spaces.find_or_create(tx, access.name)
            old = _load_checked(tx, space, ref)
            if old is None:
                check_room(tx, space, ref.session)
            text, _, redacted = self.intake.text(check_block_size(rewrite(old)))
            draft = Draft(
                kind="scratchpad",
                id=ref.id,
                key=ref.name,
                session=ref.session,
                text=check_block_size(text),  # redaction can lengthen it
            )
            return writes.overwrite(tx, space, draft), redacted


def check_room(tx: Transaction, space: Space, session: str | None) -> None:
    """Raise `TooLargeError` if the session, or the space, cannot take another block."""
    if len(blocks.in_scope(tx, space, session)) >= MAX_BLOCKS:
        owner = "This space" if session is None else f"The session {session!r}"
        raise TooLargeError(
            f"{owner} has {MAX_BLOCKS} blocks, which is the limit. Delete one.", limit=MAX_BLOCKS
        )


def check_block_size(text: str) -> str:
    """Return the text if it fits in a block, or raise `TooLargeError`."""
    if len(text) > MAX_BLOCK_CHARACTERS:
        raise TooLargeError(
            f"The block would have {len(text):,} characters and the limit is "
            f"{MAX_BLOCK_CHARACTERS:,}. Shorten it, or move details into notes.",
            field="text",
            size=len(text),
            limit=MAX_BLOCK_CHARACTERS,
        )
    return text


def _load_checked(tx: Transaction, space: Space | None, ref: BlockRef) -> Memory | None:
    """Load the block, if there is one, and check the writer's preconditions against it."""
    block_id = ref.id
    block = memories.get(tx, space, block_id) if space else None
    if ref.if_absent and block is not None:
        raise StaleError("The block already exists.", field="If-None-Match")
    if ref.if_match is not None and not (block and {"*", etag(block)} & set(ref.if_match)):
        raise StaleError(
            "The block has changed since you read it. Read it again and redo the edit.",
            field="If-Match",
        )
    return block


def _require_block(block: Memory | None, ref: BlockRef) -> Memory:
    if block is None:
        raise NotFoundError(f"There is no block named {ref.name!r} here.", field="name")
    return block
