"""Scratchpad blocks, stored as memories of the kind `scratchpad` whose `key` is their name."""

import sqlalchemy as sa

from memory_service.domain.memory import Memory
from memory_service.domain.space import Space
from memory_service.store.database import Transaction
from memory_service.store.memories import FULL_ROWS, from_row
from memory_service.store.schema import memories
from memory_service.store.visibility import live, session_pk

MAX_BLOCK_CHARACTERS = 16_000
MAX_BLOCKS = 100  # for a space, and for each session

_m = memories.c


def block_id(session: str | None, name: str) -> str:
    """The memory id of a session's block or, with no session, of the space's."""
    return f"scratchpad/{session or ''}/{name}"


def in_scope(tx: Transaction, space: Space, session: str | None) -> list[Memory]:
    """List a session's own blocks, or with no session the space's, sorted by name."""
    scope: sa.ColumnElement[bool] = _m.session.is_(None)
    if session is not None:
        scope = _m.session == session_pk(space, session)
    rows = tx.rows(FULL_ROWS.where(live(space), _m.kind == "scratchpad", _m.seq.is_(None), scope))
    return sorted(map(from_row, rows), key=lambda block: block.id)
