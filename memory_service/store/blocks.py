"""Scratchpad blocks, stored as memories of the kind `scratchpad` whose `key` is their name."""

from memory_service.domain.memory import Memory
from memory_service.domain.space import Space
from memory_service.store.database import Transaction
from memory_service.store.memories import FULL_ROWS, from_row
from memory_service.store.schema import memories
from memory_service.store.visibility import IN_SESSION, LIVE, live_values

MAX_BLOCK_CHARACTERS = 16_000
MAX_BLOCKS = 100  # for a space, and for each session

_m = memories.c
_BLOCKS = FULL_ROWS.where(LIVE, _m.kind == "scratchpad", _m.seq.is_(None))
_OF_SPACE, _OF_SESSION = _BLOCKS.where(_m.session.is_(None)), _BLOCKS.where(IN_SESSION)


def block_id(session: str | None, name: str) -> str:
    """The memory id of a session's block or, with no session, of the space's."""
    return f"scratchpad/{session or ''}/{name}"


def in_scope(tx: Transaction, space: Space, session: str | None) -> list[Memory]:
    """List a session's own blocks, or with no session the space's, sorted by name."""
    query = _OF_SPACE if session is None else _OF_SESSION
    rows = tx.rows(query, live_values(space) | {"session": session})
    return sorted(map(from_row, rows), key=lambda block: block.id)
