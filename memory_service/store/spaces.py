"""Finding, locking and configuring spaces.

A write locks its space's row first, so writes to one space never interleave.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from memory_service.domain.memory import KINDS
from memory_service.domain.page import Page, page_of
from memory_service.domain.space import Space
from memory_service.domain.times import Clock, to_micros, utc_now
from memory_service.store.database import Transaction
from memory_service.store.identity import new_secret
from memory_service.store.schema import memories, spaces, tombstones, turn_tombstones
from memory_service.store.visibility import live

DEFAULT_SETTINGS: Mapping[str, Any] = {
    "retention_days": None,
    "reviewer": False,
    "profile": True,
    "timezone": None,
}

_MICROS_A_DAY = 86_400e6
_BY_NAME = spaces.select().where(spaces.c.name == sa.bindparam("name"))
_LOCK_BY_NAME = _BY_NAME.with_for_update()


@dataclass(frozen=True, slots=True)
class Spaces:
    """Looks spaces up as of now. `retention_days` is for those with no period of their own."""

    retention_days: float | None = None
    clock: Clock = utc_now

    def find(self, tx: Transaction, name: str, *, lock: bool = False) -> Space | None:
        row = tx.row(_LOCK_BY_NAME if lock else _BY_NAME, {"name": name})
        return None if row is None else self._space(row)

    def find_or_create(self, tx: Transaction, name: str) -> Space:
        """Lock the space with this name, creating it if need be."""
        while (space := self.find(tx, name, lock=True)) is None:
            new = tx.insert(spaces).values(name=name, secrets=new_secret())
            tx.run(new.on_conflict_do_nothing())
        return space

    def by_pk(self, tx: Transaction, pk: int, *, lock: bool = False) -> Space | None:
        query = spaces.select().where(spaces.c.pk == pk, spaces.c.name.is_not(None))
        row = tx.row(query.with_for_update() if lock else query)
        return None if row is None else self._space(row)

    def page(
        self, tx: Transaction, visible: Callable[[str], bool], after: int, limit: int
    ) -> Page[Space]:
        """List the spaces whose names are `visible`, oldest first."""
        rows: list[Any] = []
        named = spaces.select().where(spaces.c.name.is_not(None)).order_by(spaces.c.pk)
        while len(rows) <= limit:
            if not (batch := tx.rows(named.where(spaces.c.pk > after).limit(1000))):
                break
            rows += [row for row in batch if visible(row.name)]
            after = batch[-1].pk
        return page_of(rows, limit, self._space, lambda row: row.pk)

    def with_expired(self, tx: Transaction) -> list[int]:
        """List the `pk` of each space that holds a memory that has run out."""
        now = self.clock()
        days = sa.func.coalesce(spaces.c.retention_days, sa.cast(self.retention_days, sa.Float))
        horizon = sa.cast(to_micros(now), sa.BigInteger) - sa.cast(
            days * _MICROS_A_DAY, sa.BigInteger
        )
        too_old = sa.exists().where(
            memories.c.space == spaces.c.pk, memories.c.created_at < horizon
        )
        by_retention = sa.select(spaces.c.pk).where(days.is_not(None), too_old)
        by_ttl = sa.select(memories.c.space).where(memories.c.expires_at <= now)
        return list(tx.values(sa.union(by_retention, by_ttl)))

    def _space(self, row: Any) -> Space:
        now = self.clock()
        days = row.retention_days or self.retention_days
        return Space(
            pk=row.pk,
            name=row.name,
            now=now,
            horizon=_horizon(now, days),
            retention_days=days,
            reviewer=row.reviewer,
            profile=row.profile,
            timezone=row.timezone,
            secrets=tuple(row.secrets.split()),
            format_1_tombstones=row.format_1_tombstones,
        )


def lock(tx: Transaction, pks: Collection[int]) -> None:
    """Lock several spaces, erased or not, in the one order that cannot deadlock."""
    if tx.postgres:
        chosen = sa.select(spaces.c.pk).where(spaces.c.pk.in_(pks))
        tx.run(chosen.order_by(spaces.c.pk).with_for_update())


def configure(tx: Transaction, space: Space, changes: Mapping[str, Any]) -> None:
    if changes:
        tx.run(spaces.update().where(spaces.c.pk == space.pk).values(changes))


def configuration(tx: Transaction, space: Space) -> dict[str, Any]:
    """Read the settings of the space itself, without the installation's defaults."""
    own = sa.select(*(spaces.c[name] for name in DEFAULT_SETTINGS)).where(spaces.c.pk == space.pk)
    return dict(tx.row(own)._mapping)


def was_ever_written(tx: Transaction, space: Space) -> bool:
    """Whether a space has a memory or a tombstone, and so a hash that needs its secrets."""
    tables = memories, tombstones, turn_tombstones
    return bool(
        tx.value(sa.select(sa.or_(*(sa.exists().where(t.c.space == space.pk) for t in tables))))
    )


def count(tx: Transaction, space: Space) -> tuple[int, int]:
    """How many memories a space holds, and in how many sessions."""
    counts = sa.select(sa.func.count(), sa.func.count(memories.c.session.distinct()))
    total, sessions = tx.row(counts.where(live(space), memories.c.kind.in_(KINDS)))
    return total, sessions


def count_older(tx: Transaction, space: Space, days: float) -> dict[str, int]:
    """Count, by kind, the live memories that a retention of `days` would erase now."""
    kept = live(replace(space, horizon=_horizon(space.now, days)))
    query = sa.select(memories.c.kind, sa.func.count()).where(live(space), ~kept)
    return dict(tx.rows(query.group_by(memories.c.kind)))


def _horizon(now: datetime, days: float | None) -> datetime | None:
    return None if days is None else now - timedelta(days=days)
