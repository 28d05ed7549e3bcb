"""Named values that describe the installation as a whole, such as the index's epoch."""

from typing import Literal

import sqlalchemy as sa

from memory_service.store.database import Transaction
from memory_service.store.schema import facts

Name = Literal[
    "installation",  # a random id, which names its collection on a Qdrant server
    "index_epoch",  # the epoch of the index that the queue is feeding
    "next_index_epoch",  # that of the index which `reindex` is about to put in its place
    "first_removal",  # when vectors were first removed since the last compaction
    "last_removal",
]


def get(tx: Transaction, name: Name) -> str | None:
    value: str | None = tx.value(sa.select(facts.c.value).where(facts.c.name == name))
    return value


def put(tx: Transaction, name: Name, value: str) -> None:
    insert = tx.insert(facts).values(name=name, value=value)
    tx.run(insert.on_conflict_do_update(index_elements=[facts.c.name], set_={"value": value}))


def put_if_unset(tx: Transaction, name: Name, value: str) -> None:
    tx.run(tx.insert(facts).values(name=name, value=value).on_conflict_do_nothing())


def clear(tx: Transaction, name: Name) -> None:
    tx.run(facts.delete().where(facts.c.name == name))
