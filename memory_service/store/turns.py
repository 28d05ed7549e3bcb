"""Reading a session's turns for the summary and the reviewer, from where a job left off."""

import sqlalchemy as sa

from memory_service.domain.memory import Memory
from memory_service.domain.space import Space
from memory_service.store import memories, schema
from memory_service.store.database import Transaction
from memory_service.store.visibility import SPOKEN, live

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
