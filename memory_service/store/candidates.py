"""The ranker's reads: narrow rows for what the index found, and for the turns around it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from memory_service.domain.filter import Filter
from memory_service.domain.memory import KINDS, Span
from memory_service.domain.space import Space
from memory_service.store.database import Transaction
from memory_service.store.list_parameters import numbers, one_of
from memory_service.store.schema import jobs, memories, passages
from memory_service.store.visibility import LIVE, Condition, live_values, matching

Integers = NDArray[np.int64]

_m = memories.c
_NEIGHBOURS = 2  # on each side


@dataclass(frozen=True, slots=True)
class Candidates:
    """Memories as columns, each session's turns together and in order.

    A note is a `thread` of its own. `waiting` marks those whose embedding is not finished.
    """

    pk: Integers
    thread: Integers
    seq: Integers
    micros: Integers
    traits: Integers
    digest: Integers
    waiting: Integers
    role: NDArray[np.object_]
    name: NDArray[np.object_]


def _around() -> sa.Select[Any]:
    seed, near = memories.alias("seed"), memories.alias("near")
    close = near.c.seq.between(seed.c.seq - _NEIGHBOURS, seed.c.seq + _NEIGHBOURS)
    return (
        sa.select(near.c.pk)
        .join_from(seed, near, (near.c.session == seed.c.session) & close)
        .where(seed.c.pk.in_(numbers("seeds")))
    )


_ROWS = sa.select(
    _m.pk,
    sa.case((_m.seq.is_(None), -_m.pk), else_=_m.session),
    sa.func.coalesce(_m.seq, 0),
    sa.type_coerce(_m.created_at, sa.BigInteger),
    *(_m.traits, _m.digest),
    sa.exists().where(jobs.c.topic == "index", jobs.c.subject == _m.pk),
    *(_m.role, _m.name),
).where(
    _m.pk.in_(sa.union_all(_around(), numbers("hits"))),
    _m.traits.is_not(None),  # its keywords have been indexed
    ~_m.superseded,
)


def _rows(*visible: Condition) -> sa.Executable:
    """Build the read. Inside CASE, the conditions cannot make a planner walk the whole space."""
    return _ROWS.where(sa.case(*((each, True) for each in visible), else_=False))


_UNFILTERED = _rows(LIVE & one_of(_m.kind, KINDS))  # building it takes as long as running it

_LATEST = (
    sa.select(_m.name, _m.role)
    .where(_m.space == sa.bindparam("space"))
    .order_by(_m.position.desc())
    .limit(200)
    .subquery()
)
_SPEAKERS = (
    sa.select(_LATEST.c.name).where(_LATEST.c.name != "", _LATEST.c.role != "tool").distinct()
)


def read(
    tx: Transaction,
    spaces: Sequence[Space],
    only: Filter,
    hits: Sequence[int],
    seeds: Sequence[int],
) -> Candidates:
    """Read those of the `hits`, and of the `seeds`' neighbours, that may be recalled."""
    if len(spaces) == 1 and only == Filter():
        [space] = spaces
        query, values = _UNFILTERED, live_values(space)
    else:
        query, values = _rows(*(matching(space, only) for space in spaces)), {}
    found = tx.tuples(query, {"hits": hits, "seeds": seeds, **values})
    *figures, role, name = list(zip(*found, strict=True)) or [()] * 9
    columns = np.array(figures, np.int64)
    order = np.lexsort((columns[2], columns[1]))
    pk, thread, seq, micros, traits, digest, waiting = columns[:, order]
    roles, names = np.array([role, name], object)[:, order]
    return Candidates(pk, thread, seq, micros, traits, digest, waiting, roles, names)


def speakers(tx: Transaction, spaces: Sequence[Space]) -> set[str]:
    """Read the names on each space's latest turns."""
    return {name for space in spaces for (name,) in tx.tuples(_SPEAKERS, {"space": space.pk})}


def passages_within(tx: Transaction, ranges: Mapping[int, Span]) -> dict[int, list[Span]]:
    """Read, for each memory `pk`, its passages that begin in a range, in order."""
    found: dict[int, list[Span]] = {pk: [] for pk in ranges}
    if ranges:
        p = passages.c
        wanted = ((p.memory == pk) & p.start.between(*span) for pk, span in ranges.items())
        for pk, start, end in sorted(tx.rows(passages.select().where(sa.or_(*wanted)))):
            found[pk].append(Span(start, end))
    return found
