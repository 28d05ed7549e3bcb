"""Reading memories for a search, which takes only a piece of each long text."""

from collections.abc import Collection
from dataclasses import replace

import sqlalchemy as sa

from memory_service.domain.memory import Memory, Span
from memory_service.store.database import Transaction
from memory_service.store.list_parameters import numbers
from memory_service.store.memories import FULL_ROWS, from_row
from memory_service.store.schema import bodies, memories, spaces

LONGEST_WHOLE = 8000  # characters

_IF_SHORT = sa.case((memories.c.size <= LONGEST_WHOLE, bodies.c.text), else_="")
_OUTLINES = FULL_ROWS.with_only_columns(
    *(_IF_SHORT if column is bodies.c.text else column for column in FULL_ROWS.selected_columns),
    memories.c.size,
).where(memories.c.pk.in_(numbers("pks")), spaces.c.name.is_not(None))
_FIRST, _LENGTH = (sa.bindparam(name, type_=sa.Integer) for name in ("first", "length"))
_PIECE = sa.select(sa.func.substr(bodies.c.text, _FIRST, _LENGTH)).where(
    bodies.c.pk == sa.bindparam("pk")
)


def without_long_texts(tx: Transaction, pks: Collection[int]) -> dict[int, Memory]:
    """Load those of the memories that still exist. All of a long text is left unread."""
    loaded = {}
    for *row, size in tx.rows(_OUTLINES, {"pks": list(pks)}):
        memory = from_row(row)
        loaded[memory.pk] = replace(memory, unread_after=size) if size > LONGEST_WHOLE else memory
    return loaded


def with_piece(tx: Transaction, memory: Memory, span: Span) -> Memory:
    """Read a span of a text that `without_long_texts` left unread. A short one stays whole."""
    if not memory.unread_after:
        return memory
    start, end = max(span.start, 0), min(span.end, memory.size)
    text = tx.value(_PIECE, {"pk": memory.pk, "first": start + 1, "length": end - start})
    parts = tuple(
        replace(part, span=Span(max(part.span.start, start), min(part.span.end, end)).moved(-start))
        for part in memory.parts
        if part.span.start < end and start < part.span.end
    )
    return replace(
        memory, text=text, parts=parts, unread_before=start, unread_after=memory.size - end
    )
