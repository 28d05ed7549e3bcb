"""Reading a run of a session's turns: from where a job left off, or around one of them."""

from itertools import zip_longest

import sqlalchemy as sa

from memory_service.domain.memory import Memory
from memory_service.domain.space import Space
from memory_service.store import memories, schema
from memory_service.store.database import Transaction
from memory_service.store.tool_names import with_tool_names
from memory_service.store.visibility import SPOKEN, live, session_pk

_m = schema.memories.c
_AT_ONCE = 200


def after(
    tx: Transaction, space: Space, session: int, seq: int, through: int | None = None
) -> list[Memory]:
    """Load a batch of the turns after `seq`, without system and developer messages."""
    query = sa.select(_m.pk).where(live(space), _m.session == session, _m.seq > seq, SPOKEN)
    if through is not None:
        query = query.where(_m.seq <= through)
    pks = memories.loadable_together(tx, tx.values(query.order_by(_m.seq).limit(_AT_ONCE)))
    loaded = memories.by_pks(tx, pks)
    return [loaded[pk] for pk in pks if pk in loaded]


def count_before(tx: Transaction, space: Space, session: str, seq: int) -> tuple[int, int, int]:
    """Count a session's messages: all of them, the spoken ones, and the spoken before `seq`."""
    counts = (sa.func.count().filter(each) for each in (sa.true(), SPOKEN, SPOKEN & (_m.seq < seq)))
    its = live(space), _m.session == session_pk(space, session), _m.seq.is_not(None)
    stored, spoken, before = tx.row(sa.select(*counts).where(*its))
    return stored, spoken, before


def last_before(tx: Transaction, space: Space, session: str, seq: int, limit: int) -> list[Memory]:
    """Load the last spoken turns before `seq`, in order."""
    its = live(space), _m.session == session_pk(space, session), SPOKEN, _m.seq < seq
    pks = tx.values(sa.select(_m.pk).where(*its).order_by(_m.seq.desc()).limit(limit))
    loaded = memories.by_pks(tx, memories.loadable_together(tx, pks))
    return [loaded[pk] for pk in reversed(pks) if pk in loaded]


def around(tx: Transaction, space: Space, turn: Memory, before: int, after: int) -> list[Memory]:
    """Load a turn and its neighbours, in order. If they are very long, the furthest are left out.

    A note has no neighbours, and system and developer messages are passed over.
    """
    if turn.session is None or turn.seq is None:
        return [turn]
    spoken = sa.select(_m.pk).where(
        live(space), _m.session == session_pk(space, turn.session), SPOKEN
    )
    earlier = tx.values(spoken.where(_m.seq < turn.seq).order_by(_m.seq.desc()).limit(before))
    later = tx.values(spoken.where(_m.seq > turn.seq).order_by(_m.seq).limit(after))
    nearest_first = [pk for pair in zip_longest(later, earlier) for pk in pair if pk is not None]
    loaded = memories.by_pks(tx, memories.loadable_together(tx, nearest_first))
    in_order = sorted([turn, *loaded.values()], key=lambda memory: memory.seq or 0)
    return [with_tool_names(tx, memory) for memory in in_order]
