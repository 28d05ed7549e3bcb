"""Erasing memories, sessions and spaces. The caller must have locked the space.

Rows go in the caller's transaction, which also queues the jobs that clear the index and SQLite's
log. So an erasure holds at once for every read, and a crash cannot leave it half done.
"""

import json
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from memory_service.domain.space import Space
from memory_service.store import bodies, identity, jobs, schema
from memory_service.store.database import Transaction
from memory_service.store.memories import in_batches
from memory_service.store.schema import memories, sessions, sources, spaces

_m = memories.c
_OUTLINE = sa.select(_m.pk, _m.id, _m.kind, _m.session, _m.seq)


def erase(
    tx: Transaction,
    space: int,
    pks: Sequence[int],
    *,
    tombstones: bool = True,
    derived: bool = True,
) -> None:
    """Erase memories and, if `derived`, what a model wrote from them."""
    for some in in_batches(pks):
        rows = tx.rows(_OUTLINE.where(_m.pk.in_(some)))
        _delete(tx, some)
        written = [row for row in rows if row.kind != "summary"]
        jobs.enqueue(tx, "remove", space, (row.pk for row in written))
        jobs.enqueue(tx, "scrub", space, [space])
        if tombstones:
            identity.add_tombstones(tx, space, (identity.hashed(row.id) for row in written))
        if derived:
            erase(tx, space, _written_from(tx, space, rows) + _summaries_of(tx, space, rows))


def erase_session(tx: Transaction, space: Space, session: int) -> None:
    """Erase a session with its turns, its summary and its blocks."""
    erase(tx, space.pk, tx.values(sa.select(_m.pk).where(_m.session == session)))
    tx.run(sessions.delete().where(sessions.c.pk == session))
    jobs.forget_session(tx, session)
    jobs.enqueue(tx, "scrub", space.pk, [space.pk])


def erase_expired(tx: Transaction, space: Space, limit: int) -> int:
    """Erase a batch of the memories that have run out, and say how many they were."""
    expired = [_m.expires_at <= space.now]
    if space.horizon is not None:
        expired.append(_m.created_at < space.horizon)
    queries = (sa.select(_m.pk).where(_m.space == space.pk, each).limit(limit) for each in expired)
    pks = list({pk for query in queries for pk in tx.values(query)})
    erase(tx, space.pk, pks)
    return len(pks)


def erase_space(tx: Transaction, space: Space) -> None:
    """Hide a space from every read by clearing its name, and queue the job that deletes it."""
    tx.run(spaces.update().where(spaces.c.pk == space.pk).values(name=None))
    jobs.enqueue(tx, "drop_space", space.pk, [space.pk])


def drop_some(tx: Transaction, space: int, limit: int) -> bool:
    """Delete a piece of an erased space. True once nothing is left of it."""
    pks = tx.values(sa.select(_m.pk).where(_m.space == space).limit(limit))
    _delete(tx, pks)
    if len(pks) == limit:
        return False
    tx.run(spaces.delete().where(spaces.c.pk == space))
    return True


def _delete(tx: Transaction, pks: Sequence[int]) -> None:
    bodies.erase(tx, pks)
    tx.run(memories.delete().where(_m.pk.in_(pks)))


def _written_from(tx: Transaction, space: int, rows: Sequence[Any]) -> list[int]:
    chosen = sources.c.space == space, sources.c.source.in_([row.id for row in rows])
    return list(tx.values(sa.select(sources.c.derived).where(*chosen).distinct()))


def _summaries_of(tx: Transaction, space: int, rows: Sequence[Any]) -> list[int]:
    turns = sorted((row for row in rows if row.seq is not None), key=lambda row: -row.seq)
    earliest = {row.session: row.seq for row in turns}
    query = sa.select(_m.pk, _m.session, schema.bodies.c.metadata).where(
        schema.bodies.c.pk == _m.pk, _m.session.in_(earliest), _m.seq.is_(None)
    )
    return [
        row.pk
        for row in tx.rows(query.where(_m.kind == "summary"))
        if json.loads(row.metadata)["through"] >= earliest[row.session]
    ]
