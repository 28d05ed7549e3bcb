"""The spans at which each memory can be cut for quoting, as indexing found them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from memory_service.domain.memory import Span
from memory_service.store.database import Transaction
from memory_service.store.list_parameters import numbers
from memory_service.store.schema import memories, passages

_FORGET = passages.delete().where(passages.c.memory.in_(numbers("pks")))
_MARK = memories.update().where(memories.c.pk.in_(numbers("pks")))


def record(tx: Transaction, spans: Mapping[int, Sequence[Span]], traits: Mapping[int, int]) -> None:
    """Add passages by memory `pk`. A memory that is in `traits` is being indexed afresh.

    Recall ignores a memory until it has traits.
    """
    tx.run(_FORGET, {"pks": list(traits)})
    rows = [{"memory": pk, **span._asdict()} for pk, some in spans.items() for span in some]
    tx.run_each(tx.insert(passages).on_conflict_do_nothing(), rows)
    set_traits(tx, traits)


def set_traits(tx: Transaction, traits: Mapping[int, int]) -> None:
    """Store the packed traits of memories, by `pk`."""
    alike = defaultdict(list)
    for pk, flags in traits.items():
        alike[flags].append(pk)
    tx.run_each(_MARK, [{"pks": pks, "traits": flags} for flags, pks in alike.items()])
