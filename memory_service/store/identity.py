"""Hashes, tombstones and idempotency keys, which tell a repeated write from a new one.

A hash that outlives the words it was made from is keyed with a secret of the space, so that it
confirms no guess at them by itself. An import brings its own secrets along, so a stored hash is
looked for under each of `Space.secrets`, and a new one is made with the first.
"""

import json
import secrets
from collections.abc import Iterable, Sequence
from hashlib import blake2b

import sqlalchemy as sa

from memory_service.domain.memory import Draft, Memory, own_metadata
from memory_service.domain.space import Space
from memory_service.store.bodies import parts_to_json
from memory_service.store.database import Transaction
from memory_service.store.list_parameters import strings
from memory_service.store.schema import idempotency_keys, memories, tombstones

_FEW = 20  # hashing this many ids takes as long as a statement
_IN_USE = sa.select(memories.c.id, memories.c.pk, memories.c.fingerprint).where(
    memories.c.space == sa.bindparam("space"), memories.c.id.in_(strings("ids"))
)
_TOMBSTONES = sa.select(tombstones.c.id_hash).where(tombstones.c.space == sa.bindparam("space"))
_ANY_TOMBSTONE = _TOMBSTONES.limit(1)
_ERASED = _TOMBSTONES.where(tombstones.c.id_hash.in_(strings("hashes")))
_sorted_json = json.JSONEncoder(sort_keys=True).encode


def new_secret() -> str:
    return secrets.token_hex(16)


def keyed(secret: str, value: str | int) -> int:
    """Hash a value, which is mostly a plain hash, under a secret."""
    keyed_hash = blake2b(str(value).encode(), key=secret.encode(), digest_size=8)
    return int.from_bytes(keyed_hash.digest(), signed=True)


def under_each_secret(space: Space, value: str | int) -> list[int]:
    """List the keyed hashes that may stand for a value in this space."""
    return [keyed(secret, value) for secret in space.secrets]


def tombstone(secret: str, id_hash: str) -> str:
    """Key the plain hash of an id, which is `hashed(id)` and was format 1's tombstone."""
    return blake2b(id_hash.encode(), key=secret.encode(), digest_size=16).hexdigest()


def fingerprint(memory: Draft | Memory) -> int:
    """Hash a memory's content. Times are left out, since a retry may stamp new ones."""
    about = [memory.kind, memory.session, memory.role, memory.name, memory.agent, memory.key]
    said = [memory.text, parts_to_json(memory.parts), own_metadata(memory)]
    return _number(_sorted_json([about, said]))


def digest(text: str) -> int:
    """Hash a text, ignoring case and spacing."""
    return _number(" ".join(text.casefold().split()))


def hashed(*words: str) -> str:
    return blake2b(json.dumps(words).encode(), digest_size=16).hexdigest()


def ids_in_use(tx: Transaction, space: Space, ids: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Map each id that is in use, even by an expired memory, to its `pk` and first fingerprint."""
    rows = tx.tuples(_IN_USE, {"space": space.pk, "ids": list(ids)})
    return {memory_id: (pk, first) for memory_id, pk, first in rows}


def erased_ids(tx: Transaction, space: Space, ids: Sequence[str]) -> set[str]:
    """Find which of the ids belonged to a memory that was erased."""
    if len(ids) > _FEW and tx.value(_ANY_TOMBSTONE, {"space": space.pk}) is None:
        return set()
    by_hash = {tombstone(secret, hashed(each)): each for each in ids for secret in space.secrets}
    rows = tx.tuples(_ERASED, {"space": space.pk, "hashes": list(by_hash)})
    return {by_hash[id_hash] for (id_hash,) in rows}


def mark_erased(tx: Transaction, space: Space, ids: Iterable[str]) -> None:
    """Leave a tombstone for each id, so that it is never stored again."""
    add_tombstones(tx, space, (tombstone(space.secrets[0], hashed(each)) for each in ids))


def add_tombstones(tx: Transaction, space: Space, id_hashes: Iterable[str]) -> None:
    """Store tombstones that are keyed already."""
    rows = [{"space": space.pk, "id_hash": id_hash} for id_hash in id_hashes]
    tx.run_each(tx.insert(tombstones).on_conflict_do_nothing(), rows)


def tombstone_page(tx: Transaction, space: Space, after: str, limit: int) -> Sequence[str]:
    id_hash = tombstones.c.id_hash
    query = sa.select(id_hash).where(tombstones.c.space == space.pk, id_hash > after)
    return tx.values(query.order_by(id_hash).limit(limit))


def claim_key(tx: Transaction, space: Space, key: str, ids: Sequence[str]) -> bool:
    """Tie an idempotency key to a request's ids. False if it is already tied to others."""
    row = {"space": space.pk, "key_hash": hashed(key)}
    known = tx.value(sa.select(idempotency_keys.c.ids_hash).filter_by(**row))
    if known is None:
        tx.run(idempotency_keys.insert().values(**row, ids_hash=hashed(*ids)))
    return known in (None, hashed(*ids))


def _number(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)
