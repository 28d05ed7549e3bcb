"""The words of each memory, kept so that erasing them leaves no copy in SQLite's file.

`secure_delete` is not enough. When SQLite rebalances a B-tree it moves rows between pages and
leaves the old bytes in the gaps; with random deletes, about one erased row in a thousand survives
that way. So this table is never rebalanced: rows are only appended, and are erased by writing
zeros of the same length over them, which SQLite does in place. `Database.vacuum` frees the room.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from memory_service.domain.memory import Memory, Part, Span
from memory_service.store.database import Transaction
from memory_service.store.schema import bodies

_json = json.JSONEncoder(ensure_ascii=False).encode


def append(tx: Transaction, stored: Iterable[Memory]) -> None:
    """Store the words of new memories."""
    rows = [
        {
            "pk": memory.pk,
            "text": memory.text,
            "parts": _json(parts_to_json(memory.parts)) if memory.parts else "[]",
            "metadata": _json(memory.metadata) if memory.metadata else "{}",
        }
        for memory in sorted(stored, key=lambda memory: memory.pk)
    ]
    tx.run_each(bodies.insert(), rows)


def erase(tx: Transaction, pks: Collection[int]) -> None:
    """Destroy the words of these memories: delete them, or on SQLite write zeros over them."""
    chosen = bodies.c.pk.in_(pks)
    if tx.postgres:
        tx.run(bodies.delete().where(chosen))
        return
    zeros = {
        column: sa.func.zeroblob(sa.func.length(sa.cast(column, sa.LargeBinary)))
        for column in (bodies.c.parts, bodies.c.metadata, bodies.c.text)
    }
    tx.run(bodies.update().where(chosen).values(zeros))


def parts_to_json(parts: Iterable[Part]) -> list[list[Any]]:
    return [[p.type, *p.span, p.call_id, p.tool, p.is_error] for p in parts]


def parts_from_json(parts: Iterable[Sequence[Any]]) -> tuple[Part, ...]:
    return tuple(Part(kind, Span(start, end), *rest) for kind, start, end, *rest in parts)
