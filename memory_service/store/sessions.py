"""Finding, creating and listing sessions."""

from typing import Any

import sqlalchemy as sa

from memory_service.domain.page import Page, page_of
from memory_service.domain.space import Session, Space
from memory_service.store.database import Transaction
from memory_service.store.schema import memories, sessions
from memory_service.store.visibility import live

_s = sessions.c


def find(tx: Transaction, space: Space, name: str) -> int | None:
    """Look up a session's `pk` by its name."""
    pk: int | None = tx.value(sa.select(_s.pk).where(_s.space == space.pk, _s.name == name))
    return pk


def name_of(tx: Transaction, pk: int) -> str | None:
    name: str | None = tx.value(sa.select(_s.name).where(_s.pk == pk))
    return name


def find_or_create(tx: Transaction, space: Space, name: str) -> tuple[int, int]:
    """Give a session's `pk` and last `seq`, creating it if need be. The space must be locked."""
    known = sa.select(_s.pk, _s.last_seq).where(_s.space == space.pk, _s.name == name)
    created = sessions.insert().values(space=space.pk, name=name).returning(_s.pk, _s.last_seq)
    pk, last_seq = tx.row(known) or tx.row(created)
    return pk, last_seq


def set_last_seq(tx: Transaction, pk: int, seq: int) -> None:
    tx.run(sessions.update().where(_s.pk == pk).values(last_seq=seq))


def page(
    tx: Transaction, space: Space, cursor: int, limit: int, *, newest: bool = False
) -> Page[Session]:
    """List the sessions that hold a message, in the order begun or its reverse."""
    turns = sa.select(sa.func.count()).where(
        memories.c.session == _s.pk, memories.c.seq.is_not(None), live(space)
    )
    times = (sa.func.min(memories.c.created_at), sa.func.max(memories.c.created_at))
    figures = [q.scalar_subquery() for q in (turns, *map(turns.with_only_columns, times))]
    query = sa.select(_s.pk, _s.name, *figures).where(_s.space == space.pk, figures[0] > 0)
    if cursor:
        query = query.where(_s.pk < cursor if newest else _s.pk > cursor)
    rows = tx.rows(query.order_by(_s.pk.desc() if newest else _s.pk).limit(limit + 1))
    return page_of(rows, limit, _session, lambda row: row.pk)


def _session(row: Any) -> Session:
    _, name, messages, first_at, last_at = row
    return Session(id=name, messages=messages, first_at=first_at, last_at=last_at)
