"""The API keys that have been created. Only a hash of each secret is kept."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from memory_service.domain.page import Page, page_of
from memory_service.store.database import Transaction
from memory_service.store.schema import keys

_ACTIVE = keys.select().where(
    keys.c.secret_hash == sa.bindparam("hash"), keys.c.revoked_at.is_(None)
)
_ANY = sa.select(keys.c.pk).limit(1)


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    spaces: str
    read_only: bool
    created_at: datetime
    revoked_at: datetime | None = None


def add(tx: Transaction, key: Key, secret_hash: str) -> None:
    about = {"spaces": key.spaces, "read_only": key.read_only, "created_at": key.created_at}
    tx.run(keys.insert().values(id=key.id, secret_hash=secret_hash, **about))


def active(tx: Transaction, secret_hash: str) -> Key | None:
    """Find the key with this secret, unless it has been revoked."""
    row = tx.row(_ACTIVE, {"hash": secret_hash})
    return None if row is None else _key(row)


def any_created(tx: Transaction) -> bool:
    """Whether a key was ever created.

    Revoked keys count, so that revoking the last one does not open the service to all.
    """
    return tx.value(_ANY) is not None


def revoke(tx: Transaction, key_id: str, now: datetime) -> bool:
    """Revoke a key, keeping the time of an earlier revocation. False if there is no such key."""
    first = sa.func.coalesce(keys.c.revoked_at, sa.literal(now, keys.c.revoked_at.type))
    return tx.run(keys.update().where(keys.c.id == key_id).values(revoked_at=first)) > 0


def with_hashes(tx: Transaction) -> list[tuple[Key, str]]:
    """List every key, revoked or not, with the hash of its secret."""
    return [(_key(row), row.secret_hash) for row in tx.rows(keys.select().order_by(keys.c.pk))]


def page(tx: Transaction, cursor: int, limit: int) -> Page[Key]:
    rows = tx.rows(keys.select().where(keys.c.pk > cursor).order_by(keys.c.pk).limit(limit + 1))
    return page_of(rows, limit, _key, lambda row: row.pk)


def _key(row: Any) -> Key:
    return Key(row.id, row.spaces, row.read_only, row.created_at, row.revoked_at)
