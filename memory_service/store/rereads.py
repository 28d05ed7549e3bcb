"""The turns that the reviewer is to read again, because what it wrote from them was erased."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from memory_service.domain.space import Space
from memory_service.store import jobs
from memory_service.store.database import Transaction
from memory_service.store.schema import memories, rereads, sources

_m, _r = memories.c, rereads.c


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


def waiting(tx: Transaction, session: int, limit: int) -> Sequence[int]:
    """List the first `seq`s of a session that are to be read again."""
    return tx.values(sa.select(_r.seq).where(_r.session == session).order_by(_r.seq).limit(limit))


def sessions_waiting() -> sa.Select[int]:
    """Select the `pk` of each session that has a turn to be read again."""
    return sa.select(_r.session)


def finish(tx: Transaction, session: int, seqs: Collection[int]) -> None:
    tx.run(rereads.delete().where(_r.session == session, _r.seq.in_(seqs)))
