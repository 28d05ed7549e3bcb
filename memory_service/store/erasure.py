"""Erasing memories, sessions and spaces. The caller must have locked the space.

Rows go in the caller's transaction, which also queues the jobs that clear the index and SQLite's
log. So an erasure holds at once for every read, and a crash cannot leave it half done.
"""

import json
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from memory_service.domain.space import Space
from memory_service.store import bodies, identity, jobs, rereads, schema, turn_tombstones
from memory_service.store.database import Transaction
from memory_service.store.memories import in_batches
from memory_service.store.schema import memories, sessions, sources, spaces

_m, _s = memories.c, sessions.c
_OUTLINE = sa.select(_m.pk, _m.id, _m.kind, _m.session, _m.seq)
_NEVER_INDEXED = ("summary", "title")


def erase(tx: Transaction, space: Space, pks: Sequence[int]) -> None:
    """Erase memories for good, with what a model wrote from them.

    The reviewer writes its notes again from the turns that remain, but not one that is named here.
    """
    for some in in_batches(pks):
        _reject_findings(tx, space, some)
        _erase(tx, space, some)


def remove(tx: Transaction, space: Space, pks: Sequence[int], *, derived: bool = True) -> None:
    """Erase memories that others are about to replace, so leave no tombstones for them.

    If `derived`, what a model wrote from them goes too.
    """
    for some in in_batches(pks):
        _remove(tx, space, tx.rows(_OUTLINE.where(_m.pk.in_(some))), derived=derived)


def erase_session(tx: Transaction, space: Space, session: int) -> None:
    """Erase a session with its turns, its summary, its title and its blocks."""
    erase(tx, space, tx.values(sa.select(_m.pk).where(_m.session == session)))
    _drop_session(tx, session)
    jobs.enqueue(tx, "scrub", space.pk, [space.pk])


def erase_expired(tx: Transaction, space: Space, limit: int) -> int:
    """Erase a batch of the memories that have run out, and say how many they were."""
    expired = [_m.expires_at <= space.now]
    if space.horizon is not None:
        expired.append(_m.created_at < space.horizon)
    queries = (sa.select(_m.pk).where(_m.space == space.pk, each).limit(limit) for each in expired)
    pks = list({pk for query in queries for pk in tx.values(query)})
    for some in in_batches(pks):
        rereads.request(tx, space, some)  # a note expires with the first of its sources
        _erase(tx, space, some)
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


def rejected_finding(key: str | None, source: str) -> str:
    """The id whose tombstone says that a person erased what the reviewer made of a turn."""
    return f"finding/{source}/{key}"


def _erase(tx: Transaction, space: Space, pks: Sequence[int]) -> None:
    rows = tx.rows(_OUTLINE.where(_m.pk.in_(pks)))
    turn_tombstones.mark_erased(tx, space, pks)
    _mark_erased(tx, space, rows)
    touched = _remove(tx, space, rows, derived=True)
    _settle_sessions(tx, space, {row.session for row in rows if row.session} | touched)


def _mark_erased(tx: Transaction, space: Space, rows: Sequence[Any]) -> None:
    """Keep a retry or an import from bringing rows back. Neither can bring a summary."""
    identity.mark_erased(tx, space, (row.id for row in rows if row.kind != "summary"))


def _remove(tx: Transaction, space: Space, rows: Sequence[Any], *, derived: bool) -> set[int]:
    """Delete rows, and queue their clean-up. Returns the sessions that lost derived text."""
    if not rows:
        return set()
    doomed = _written_from(tx, space, rows) + _summaries_of(tx, rows) if derived else []
    for some in in_batches(doomed):
        rereads.request(tx, space, some)  # first, so that it finds a turn that is being edited
    _delete(tx, [row.pk for row in rows])
    jobs.enqueue(tx, "remove", space.pk, (r.pk for r in rows if r.kind not in _NEVER_INDEXED))
    jobs.enqueue(tx, "scrub", space.pk, [space.pk])
    touched: set[int] = set()
    for some in in_batches(doomed):
        theirs = tx.rows(_OUTLINE.where(_m.pk.in_(some)))
        _mark_erased(tx, space, theirs)
        touched |= {row.session for row in theirs if row.session}
        touched |= _remove(tx, space, theirs, derived=True)
    return touched


def _settle_sessions(tx: Transaction, space: Space, pks: Collection[int]) -> None:
    """Update the sessions that lost something. One that holds nothing more loses its name."""
    if not pks:
        return
    turns = sa.select(sa.func.max(_m.created_at)).where(_m.session == _s.pk, _m.seq.is_not(None))
    tx.run(sessions.update().where(_s.pk.in_(pks)).values(last_at=turns.scalar_subquery()))
    turnless = sa.select(_s.pk).where(_s.pk.in_(pks), _s.last_at.is_(None))
    about_turns = tx.rows(_OUTLINE.where(_m.session.in_(turnless), _m.kind != "scratchpad"))
    _mark_erased(tx, space, about_turns)
    _remove(tx, space, about_turns, derived=False)
    for pk in tx.values(turnless.where(~sa.exists().where(_m.session == _s.pk))):
        _drop_session(tx, pk)


def _drop_session(tx: Transaction, session: int) -> None:
    tx.run(sessions.delete().where(_s.pk == session))
    jobs.forget_session(tx, session)


def _reject_findings(tx: Transaction, space: Space, pks: Sequence[int]) -> None:
    """Keep the reviewer from writing these again when it rereads the turns behind them."""
    query = sa.select(_m.key, sources.c.source).join_from(sources, memories)
    rows = tx.rows(query.where(sources.c.derived.in_(pks)))
    identity.mark_erased(tx, space, (rejected_finding(*row) for row in rows))


def _delete(tx: Transaction, pks: Sequence[int]) -> None:
    bodies.erase(tx, pks)
    tx.run(memories.delete().where(_m.pk.in_(pks)))


def _written_from(tx: Transaction, space: Space, rows: Sequence[Any]) -> list[int]:
    chosen = sources.c.space == space.pk, sources.c.source.in_([row.id for row in rows])
    return list(tx.values(sa.select(sources.c.derived).where(*chosen).distinct()))


def _summaries_of(tx: Transaction, rows: Sequence[Any]) -> list[int]:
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
