"""The turns that the reviewer is to read again, because what it wrote from them was erased."""

from collections.abc import Collection

import sqlalchemy as sa

from memory_service.domain.memory import Memory
from memory_service.domain.space import Space
from memory_service.store import jobs
from memory_service.store.database import Transaction
from memory_service.store.memories import by_pks, loadable_together
from memory_service.store.schema import memories, rereads, sources
from memory_service.store.visibility import live

_m, _r = memories.c, rereads.c
_AT_ONCE = 200


def request(tx: Transaction, space: Space, doomed: Collection[int]) -> None:
    """Queue the sources of those of these memories that the reviewer wrote, before they go."""
    written = sa.select(_m.pk).where(_m.pk.in_(doomed), _m.origin == "reviewer")
    turn = memories.alias("turn")
    is_source = (turn.c.space == sources.c.space) & (turn.c.id == sources.c.source)
    query = sa.select(turn.c.session, turn.c.seq).join_from(sources, turn, is_source)
    rows = tx.rows(query.where(sources.c.derived.in_(written), turn.c.seq.is_not(None)).distinct())
    tx.run_each(tx.insert(rereads).on_conflict_do_nothing(), [row._asdict() for row in rows])
    for session in sorted({row.session for row in rows}):
        jobs.request(tx, "review", space.pk, session)


def waiting(tx: Transaction, space: Space, session: int) -> list[Memory]:
    """Load a batch of the turns of a session that are to be read again, in order."""
    queued = sa.select(_r.seq).where(_r.session == session)
    query = sa.select(_m.pk).where(live(space), _m.session == session, _m.seq.in_(queued))
    pks = loadable_together(tx, tx.values(query.order_by(_m.seq).limit(_AT_ONCE)))
    loaded = by_pks(tx, pks)
    return [loaded[pk] for pk in pks]


def sessions_waiting() -> sa.Select[int]:
    """Select the `pk` of each session that has a turn to be read again."""
    turn = memories.alias("turn")
    return sa.select(_r.session).where(turn.c.session == _r.session, turn.c.seq == _r.seq)


def mark_read(tx: Transaction, session: int, seqs: Collection[int]) -> None:
    """Take turns off a session's queue, along with any that have been erased since."""
    held = sa.select(_m.seq).where(_m.session == session, _m.seq == _r.seq).exists()
    tx.run(rereads.delete().where(_r.session == session, _r.seq.in_(seqs) | ~held))
