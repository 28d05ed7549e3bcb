"""Finding turns by their words, as the chat endpoint must, since its clients send no ids.

The first turn in a space with certain words gets the id `<key>-1`, the next `<key>-2`, and so on.
An id outlives an edit, and its tombstone an erasure, and both are exported. So the ids alone say
which words a space has ever held, and every read here is a look-up by id or by `seq`.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from memory_service.domain.filter import metadata_tags
from memory_service.domain.space import Space
from memory_service.store import identity
from memory_service.store.database import Transaction
from memory_service.store.memories import in_batches
from memory_service.store.schema import memories, sessions
from memory_service.store.visibility import SPOKEN, live, session_pk

_m = memories.c
_KEY_LENGTH = 24
_ID = re.compile(rf"([0-9a-f]{{{_KEY_LENGTH}}})-[0-9]+")
_LATEST = 16

_ROWS = sa.select(
    *(_m.id, _m.seq, _m.role, _m.digest, _m.tags, _m.created_at), sessions.c.name.label("session")
).join_from(memories, sessions, sessions.c.pk == _m.session)


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    """A stored turn without its text. `key` is None if it was written by another route."""

    id: str
    key: str | None
    session: str
    seq: int
    role: str
    digest: int
    tags: str
    created_at: datetime

    def follows(self, memory_id: str) -> bool:
        return metadata_tags(following(memory_id))[0] in self.tags


@dataclass(frozen=True, slots=True)
class Copies:
    """How many turns have had some words, and the latest few, newest first. None is one erased."""

    count: int
    latest: tuple[Row | None, ...]

    @property
    def rows(self) -> list[Row]:
        return [row for row in self.latest if row]


@dataclass(frozen=True, slots=True)
class Ending:
    """A session's last turns, in order. `last_seq` counts erased ones too."""

    rows: tuple[Row, ...]
    last_seq: int


def key_of(*words: str) -> str:
    return identity.hashed(*words)[:_KEY_LENGTH]


def id_of(key: str, number: int) -> str:
    return f"{key}-{number}"


def following(memory_id: str | None) -> dict[str, str]:
    """The metadata of a turn whose place in its session does not show what it follows."""
    return {"follows": memory_id} if memory_id else {}


def find(tx: Transaction, space: Space, keys: Collection[str]) -> dict[str, Copies]:
    counts = _counts(tx, space, keys)
    latest = {
        key: [id_of(key, number) for number in range(count, 0, -1)[:_LATEST]]
        for key, count in counts.items()
    }
    rows = {
        row.id: _row(row)
        for some in in_batches([each for ids in latest.values() for each in ids])
        for row in tx.rows(_ROWS.where(live(space), _m.id.in_(some)))
    }
    return {key: Copies(counts[key], tuple(map(rows.get, ids))) for key, ids in latest.items()}


def free_ids(
    tx: Transaction, space: Space, keys: list[str], counts: Mapping[str, int]
) -> list[str]:
    """An unused id for each of the keys, which may repeat."""
    numbers, ids = dict(counts), []
    for key in keys:
        numbers[key] += 1
        # An export leaves out what has just expired, so an imported run of ids can have a hole.
        while numbers[key] > counts[key] + 1 and _used(tx, space, {key: numbers[key]}):
            numbers[key] += 1
        ids.append(id_of(key, numbers[key]))
    return ids


def ending(tx: Transaction, space: Space, session: str, limit: int) -> Ending:
    pk = session_pk(space, session)
    query = _ROWS.where(live(space), _m.session == pk, SPOKEN).order_by(_m.seq.desc()).limit(limit)
    last_seq = tx.value(sa.select(sessions.c.last_seq).where(sessions.c.pk == pk))
    return Ending(tuple(map(_row, reversed(tx.rows(query)))), last_seq or 0)


def _counts(tx: Transaction, space: Space, keys: Collection[str]) -> dict[str, int]:
    """The last number in use for each key, by doubling and then halving, all keys at once."""
    used = dict.fromkeys(keys, 0)
    free: dict[str, int] = {}
    while guesses := {
        key: (low + free[key]) // 2 if key in free else max(2 * low, 1)
        for key, low in used.items()
        if free.get(key) != low + 1
    }:
        found = _used(tx, space, guesses)
        for key, number in guesses.items():
            (used if key in found else free)[key] = number
    return used


def _used(tx: Transaction, space: Space, numbers: Mapping[str, int]) -> set[str]:
    keys = {id_of(key, number): key for key, number in numbers.items()}
    taken = identity.ids_in_use(tx, space, list(keys))
    erased = identity.erased_ids(tx, space, [each for each in keys if each not in taken])
    return {keys[each] for each in (*taken, *erased)}


def _row(row: Any) -> Row:
    ours = _ID.fullmatch(row.id)
    return Row(**row._mapping, key=ours[1] if ours else None)
