"""Finding memories by reading them, for the conditions that no hash can answer.

A text search, a range and a nested key are all decided here, in Python. The two databases fold
case and compare JSON differently, and an index over the words would be a second copy to erase.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from memory_service.domain.filter import Filter
from memory_service.domain.metadata import meets
from memory_service.domain.space import Space
from memory_service.domain.text_search import searcher
from memory_service.store.database import Transaction
from memory_service.store.list_parameters import numbers
from memory_service.store.schema import bodies, memories
from memory_service.store.visibility import matching

Outline = tuple[int, int, int, str]  # a memory's `pk`, `size`, `position` and `id`

_m, _b = memories.c, bodies.c
_FIRST_STEP, _LONGEST_STEP = 500, 64_000  # rows; a common word fills its page in the first
_ROWS_AT_ONCE, _CHARACTERS_AT_ONCE = 1000, 4_000_000
_TEXTS = sa.select(_b.pk, _b.text).where(_b.pk.in_(numbers("pks")))
_METADATA = sa.select(_b.pk, _b.metadata).where(_b.pk.in_(numbers("pks")), _b.metadata != "{}")


def scan(
    tx: Transaction, space: Space, only: Filter, cursor: int = 0, *, newest: bool = False
) -> Iterator[Outline]:
    """Yield the memories that pass a filter, in the order written or its reverse.

    It starts past the position `cursor`, and reads little further than the caller takes.
    """
    for outlines in _steps(tx, space, only.without_scanned(), cursor, newest):
        for some in _loadable(outlines):
            yield from _passing(tx, some, only)


def resolve(tx: Transaction, spaces: Sequence[Space], only: Filter) -> Filter:
    """Give a filter that admits the same memories, and that the index can apply."""
    if not only.needs_scan:
        return only
    pks = tuple(pk for space in spaces for pk, *_ in scan(tx, space, only))
    return replace(only.without_scanned(), pks=pks)


def _steps(
    tx: Transaction, space: Space, only: Filter, cursor: int, newest: bool
) -> Iterator[Sequence[Outline]]:
    query = sa.select(_m.pk, _m.size, _m.position, _m.id).where(matching(space, only))
    if only.pks is not None:  # sorted here, or SQLite would walk the whole space in order
        rows = sorted(tx.tuples(query, {}), key=lambda row: row[2], reverse=newest)
        yield [r for r in rows if not cursor or (r[2] < cursor if newest else r[2] > cursor)]
        return
    query, step = query.order_by(_m.position.desc() if newest else _m.position), _FIRST_STEP
    while True:
        past = _m.position < cursor if newest else _m.position > cursor
        rows = list(tx.tuples((query.where(past) if cursor else query).limit(step), {}))
        yield rows
        if len(rows) < step:
            return
        cursor, step = rows[-1][2], min(4 * step, _LONGEST_STEP)


def _loadable(outlines: Sequence[Outline]) -> Iterator[Sequence[Outline]]:
    """Cut rows into runs whose texts fit in memory together."""
    start = characters = 0
    for end, (_, size, _, _) in enumerate(outlines, start=1):
        characters += size
        full = end - start == _ROWS_AT_ONCE or characters >= _CHARACTERS_AT_ONCE
        if full or end == len(outlines):
            yield outlines[start:end]
            start, characters = end, 0


def _passing(tx: Transaction, outlines: Sequence[Outline], only: Filter) -> list[Outline]:
    pks: Any = [outline[0] for outline in outlines]
    if conditions := only.scanned_metadata:
        rows = tx.tuples(_METADATA, {"pks": pks})
        pks = [pk for pk, metadata in rows if meets(json.loads(metadata), conditions)]
    if only.text is not None:
        holds = searcher(only.text)
        pks = [pk for pk, text in tx.tuples(_TEXTS, {"pks": pks}) if holds(text)]
    passed = set(pks)
    return [outline for outline in outlines if outline[0] in passed]
