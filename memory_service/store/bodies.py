"""The words of each memory, kept so that erasing them leaves no copy in SQLite's file.

`secure_delete` is not enough. When SQLite rebalances a B-tree it moves rows between pages and
leaves the old bytes in the gaps; with random deletes, about one erased row in a thousand survives
that way. So these tables are never rebalanced: rows are only appended, and are erased by writing
zeros of the same length over them, which SQLite does in place. `Database.vacuum` frees the room.
For the same reason neither table may gain a column, which would lengthen a row when it is zeroed.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from memory_service.domain.memory import Memory, Part, Span, own_metadata
from memory_service.store.database import Transaction
from memory_service.store.schema import bodies, originals

_json = json.JSONEncoder(ensure_ascii=False).encode
_APPEND = bodies.insert()


def append(tx: Transaction, stored: Iterable[Memory]) -> None:
    """Store the words of new memories."""
    rows = [
        {
            "pk": memory.pk,
            "text": memory.text,
            "parts": _json(parts_to_json(memory.parts)) if memory.parts else "[]",
            "metadata": _json(own_metadata(memory)) if memory.metadata else "{}",
        }
        for memory in sorted(stored, key=lambda memory: memory.pk)
    ]
    tx.run_each(_APPEND, rows)


def original_json(memory: Memory) -> str | None:
    """Serialise the message as it was sent, if it is to be kept."""
    return None if memory.original is None else _json(memory.original)


def append_originals(tx: Transaction, messages: Mapping[int, str]) -> None:
    """Store the `original_json` of new memories, by `pk`."""
    tx.run_each(
        originals.insert(), [{"pk": pk, "message": messages[pk]} for pk in sorted(messages)]
    )


def read_originals(tx: Transaction, pks: Collection[int]) -> dict[int, dict[str, Any]]:
    """Load the originals of those of these live memories that have one."""
    rows = tx.rows(originals.select().where(originals.c.pk.in_(pks)))
    return {row.pk: json.loads(row.message) for row in rows}


def erase(tx: Transaction, pks: Collection[int]) -> None:
    """Destroy the words of these memories: delete them, or on SQLite write zeros over them."""
    for table in (bodies, originals):
        chosen = table.c.pk.in_(pks)
        zeros = {
            column: sa.func.zeroblob(sa.func.length(sa.cast(column, sa.LargeBinary)))
            for column in table.c
            if not column.primary_key
        }
        tx.run((table.delete() if tx.postgres else table.update().values(zeros)).where(chosen))


def parts_to_json(parts: Iterable[Part]) -> list[list[Any]]:
    return [[p.type, *p.span, p.call_id, p.tool, p.is_error] for p in parts]


def parts_from_json(parts: Iterable[Sequence[Any]]) -> tuple[Part, ...]:
    return tuple(Part(kind, Span(start, end), *rest) for kind, start, end, *rest in parts)
