"""Where the indexed passages of each memory begin and end."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from memory_service.domain.memory import Span
from memory_service.store.database import Transaction
from memory_service.store.schema import memories, passages


def record(tx: Transaction, spans: Mapping[int, Sequence[Span]], traits: Mapping[int, int]) -> None:
    """Add passages by memory `pk`. A memory that is in `traits` is being indexed afresh."""
    tx.run(passages.delete().where(passages.c.memory.in_(traits)))
    rows = [{"memory": pk, **span._asdict()} for pk, some in spans.items() for span in some]
    tx.run_each(tx.insert(passages).on_conflict_do_nothing(), rows)
    mark = memories.update().where(memories.c.pk == sa.bindparam("memory"))
    tx.run_each(mark, [{"memory": pk, "traits": flags} for pk, flags in traits.items()])
