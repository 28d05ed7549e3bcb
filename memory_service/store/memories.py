"""Reading whole memories: by id, by kind, or a page at a time."""

import json
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, islice
from typing import Any, TypeVar

import sqlalchemy as sa

from memory_service.domain.filter import Filter
from memory_service.domain.memory import Memory, StoredKind, shown_metadata
from memory_service.domain.page import Page, page_of
from memory_service.domain.space import Space
from memory_service.store.bodies import parts_from_json, read_originals
from memory_service.store.database import Transaction
from memory_service.store.list_parameters import numbers
from memory_service.store.scanning import scan
from memory_service.store.schema import bodies, memories, sessions, sources, spaces
from memory_service.store.visibility import LIVE, Condition, live, live_values, matching, session_pk

T = TypeVar("T")

_m = memories.c
_CHARACTERS_AT_ONCE = 8_000_000

FULL_ROWS = sa.select(
    *(_m.pk, _m.id, _m.kind, _m.seq, _m.role, _m.name, _m.agent, _m.key),
    *(_m.created_at, _m.expires_at, _m.superseded, _m.position),
    *(_m.origin, _m.follows, _m.updated_at, _m.utc_offset, _m.oldest_source_at),
    spaces.c.timezone,
    *(bodies.c.parts, bodies.c.metadata, bodies.c.text),
    spaces.c.name.label("space"),
    sessions.c.name.label("session"),
).select_from(
    memories.join(bodies, bodies.c.pk == _m.pk)
    .join(spaces, spaces.c.pk == _m.space)
    .outerjoin(sessions, sessions.c.pk == _m.session)
)
_FIELDS = FULL_ROWS.selected_columns.keys()
_BY_PKS = FULL_ROWS.where(_m.pk.in_(numbers("pks")), spaces.c.name.is_not(None))
_BY_ID = FULL_ROWS.where(LIVE, _m.id == sa.bindparam("id"))
_OF_KIND = FULL_ROWS.where(LIVE, _m.kind == sa.bindparam("kind"), ~_m.superseded)
_WITH_KEY = _OF_KIND.where(_m.key == sa.bindparam("key"))
# Inside CASE, the condition cannot make a planner walk the whole space.
_LIVE_PKS = sa.select(_m.pk).where(_m.pk.in_(numbers("pks")), sa.case((LIVE, True), else_=False))
_SIZES = sa.select(_m.pk, _m.size).where(_m.pk.in_(numbers("pks")))


def from_row(row: Any) -> Memory:
    """Build a memory from a row of `FULL_ROWS`."""
    fields = dict(zip(_FIELDS, row, strict=True))
    del fields["position"]
    parts, metadata = fields["parts"], fields["metadata"]
    fields["parts"] = () if parts == "[]" else parts_from_json(json.loads(parts))
    own = {} if metadata == "{}" else json.loads(metadata)
    fields["metadata"] = shown_metadata(own, fields["follows"])
    return Memory(**fields)


def in_batches(items: Sequence[T], size: int = 2000) -> Iterator[Sequence[T]]:
    """Split a list, since both databases limit how many values one statement may bind."""
    return (items[start : start + size] for start in range(0, len(items), size))


def get(tx: Transaction, space: Space, memory_id: str) -> Memory | None:
    """Load a memory by its id, unless it has expired."""
    row = tx.row(_BY_ID, live_values(space) | {"id": memory_id})
    return None if row is None else from_row(row)


def by_pks(tx: Transaction, pks: Collection[int]) -> dict[int, Memory]:
    """Load those of the memories that still exist, even if they have expired."""
    return {memory.pk: memory for memory in map(from_row, tx.rows(_BY_PKS, {"pks": list(pks)}))}


def existing(tx: Transaction, pks: Collection[int]) -> set[int]:
    """Find which of the `pks` still exist, without loading their text."""
    return {pk for pk, _ in tx.tuples(_SIZES, {"pks": list(pks)})}


def all_live(tx: Transaction, space: Space, pks: Collection[int]) -> bool:
    """Say whether a space still holds all of these `pks`, and none has expired."""
    return len(tx.rows(_LIVE_PKS, live_values(space) | {"pks": list(pks)})) == len(pks)


def loadable_together(tx: Transaction, pks: Sequence[int]) -> Sequence[int]:
    """Keep as many of the first `pks` as can be loaded together without exhausting memory."""
    sizes = dict(tx.tuples(_SIZES, {"pks": list(pks)}))
    return pks[: _count_loadable([sizes.get(pk, 0) for pk in pks])]


def of_kind(
    tx: Transaction, space: Space, kind: StoredKind, *, key: str | None = None
) -> list[Memory]:
    """List the memories of a kind that are in force, oldest first, such as the standing rules."""
    values = live_values(space) | {"kind": kind, "key": key}
    rows = tx.rows(_OF_KIND if key is None else _WITH_KEY, values)
    # Sorted here, or SQLite would walk the whole space in order rather than use the kind's index.
    return [from_row(row) for row in sorted(rows, key=lambda row: row.position)]


def page(
    tx: Transaction, space: Space, only: Filter, cursor: int, limit: int, *, newest: bool = False
) -> Page[Memory]:
    """List the memories that pass a filter, in the order written or its reverse.

    A page of long texts ends early.
    """
    if only.needs_scan:
        found = islice(scan(tx, space, only, cursor, newest=newest), limit + 1)
        return _loaded(tx, list(found), limit)
    return _page(tx, matching(space, only), _m.position, cursor, limit, newest)


def history(
    tx: Transaction,
    space: Space,
    session: str,
    cursor: int,
    limit: int,
    *,
    newest: bool = False,
    originals: bool = False,
) -> Page[Memory]:
    """List a session's messages in order, or in reverse. The cursor is a `seq`.

    With `originals`, each also has the message as it was sent, if that was kept.
    """
    chosen = live(space) & (_m.session == session_pk(space, session)) & _m.seq.is_not(None)
    return _page(tx, chosen, _m.seq, cursor, limit, newest, originals)


def exportable(tx: Transaction, space: Space, cursor: int, limit: int) -> Page[Memory]:
    """List all that an export holds, in the order written."""
    chosen = live(space) & _m.kind.not_in(("summary", "title"))
    return _page(tx, chosen, _m.position, cursor, limit, newest=False, originals=True)


def with_originals(tx: Transaction, loaded: Sequence[Memory]) -> tuple[Memory, ...]:
    """Give each of these live memories its `original`, if it has one."""
    found = read_originals(tx, [memory.pk for memory in loaded])
    return tuple(replace(m, original=found[m.pk]) if m.pk in found else m for m in loaded)


def across_spaces(tx: Transaction, after: int, limit: int) -> list[tuple[int, int]]:
    """List the `pk` and the space of each memory in the installation."""
    query = sa.select(_m.pk, _m.space).where(_m.pk > after).order_by(_m.pk).limit(limit)
    return [(pk, space) for pk, space in tx.rows(query)]


def any_in(tx: Transaction, space: Space) -> bool:
    """Whether a space holds anything that has not expired."""
    return tx.value(sa.select(_m.pk).where(live(space)).limit(1)) is not None


def total(tx: Transaction) -> int:
    """Count the memories in the installation."""
    return int(tx.value(sa.select(sa.func.count()).select_from(memories)))


def sources_of(tx: Transaction, pks: Collection[int]) -> dict[int, tuple[str, ...]]:
    """Map each of these memories that a model wrote to the ids of what it was written from."""
    found: dict[int, list[str]] = {}
    for row in tx.rows(sources.select().where(sources.c.derived.in_(pks))):
        found.setdefault(row.derived, []).append(row.source)
    return {pk: tuple(sorted(ids)) for pk, ids in found.items()}


def _page(
    tx: Transaction,
    chosen: Condition,
    order: sa.ColumnElement[int],
    cursor: int,
    limit: int,
    newest: bool,
    originals: bool = False,
) -> Page[Memory]:
    if cursor:
        chosen &= order < cursor if newest else order > cursor
    size = _m.size + sa.func.coalesce(_m.original_size, 0) if originals else _m.size
    outline = sa.select(_m.pk, size, order).where(chosen)
    rows = tx.rows(outline.order_by(order.desc() if newest else order).limit(limit + 1))
    return _loaded(tx, rows, limit, originals)


def _loaded(
    tx: Transaction, rows: Sequence[Any], limit: int, originals: bool = False
) -> Page[Memory]:
    """Load a page, from up to `limit + 1` rows that begin with a `pk`, a size and a cursor."""
    limit = min(limit, _count_loadable([row[1] for row in rows]))
    pks = page_of(rows, limit, lambda row: row[0], lambda row: row[2])
    loaded = by_pks(tx, pks.items)
    items = tuple(loaded[pk] for pk in pks.items if pk in loaded)
    return Page(with_originals(tx, items) if originals else items, pks.next)


def _count_loadable(sizes: Sequence[int]) -> int:
    return max(1, bisect_right(list(accumulate(sizes)), _CHARACTERS_AT_ONCE))
