"""The ranker's reads: narrow rows for what the index found, and for the turns around it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from memory_service.domain.filter import Filter
from memory_service.domain.memory import KINDS, Span
from memory_service.domain.space import Space
from memory_service.store.database import Transaction
from memory_service.store.json_rows import JsonRows, fetch_json_rows
from memory_service.store.list_parameters import numbers, one_of
from memory_service.store.schema import bodies, jobs, memories, passages, sessions
from memory_service.store.visibility import (
    IN_SESSION,
    LIVE,
    SPOKEN,
    Condition,
    live,
    live_values,
    matching,
)

Integers = NDArray[np.int64]

_m = memories.c
_NEIGHBOURS = 2  # on each side
OPENING_TURNS = 2
_SHORT_TURN = 4000  # characters; SQLite would load all of a longer text to give its start
EPISODE_BEFORE, EPISODE_AFTER = 4, 8  # turns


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
    size: Integers
    waiting: Integers
    role: NDArray[np.object_]
    name: NDArray[np.object_]
    utc_offset: NDArray[np.object_]


def _around(seeds: str, before: int, after: int) -> sa.Select[Any]:
    seed, near = memories.alias("seed"), memories.alias("near")
    close = near.c.seq.between(seed.c.seq - before, seed.c.seq + after)
    return (
        sa.select(near.c.pk)
        .join_from(seed, near, (near.c.session == seed.c.session) & close)
        .where(seed.c.pk.in_(numbers(seeds)))
    )


def _openings(seeds: str) -> sa.Select[Any]:
    seed, first = memories.alias("seed"), memories.alias("first")
    opens = (first.c.session == seed.c.session) & (first.c.seq <= OPENING_TURNS)
    return sa.select(first.c.pk).join_from(seed, first, opens).where(seed.c.pk.in_(numbers(seeds)))


_WANTED = sa.union_all(
    numbers("hits"),
    _around("seeds", _NEIGHBOURS, _NEIGHBOURS),
    _openings("seeds"),
    _around("leaders", EPISODE_BEFORE, EPISODE_AFTER),
)
_COLUMNS = JsonRows(
    _m.pk,
    sa.case((_m.seq.is_(None), -_m.pk), else_=_m.session),
    sa.func.coalesce(_m.seq, 0),
    sa.type_coerce(_m.created_at, sa.BigInteger),
    *(_m.traits, _m.digest, _m.size),
    sa.exists().where(jobs.c.topic == "index", jobs.c.subject == _m.pk),
    *(_m.role, _m.name, _m.utc_offset),
)
_ROWS = sa.select(_COLUMNS).where(
    _m.pk.in_(_WANTED),
    _m.traits.is_not(None),  # its keywords have been indexed
    ~_m.superseded,
)


def _rows(*visible: Condition) -> sa.Executable:
    """Build the read. Inside CASE, the conditions cannot make a planner walk the whole space."""
    return _ROWS.where(sa.case(*((each, True) for each in visible), else_=False))


# Most reads have no filter, or only a prompt's window. Building one takes as long as running it.
_IN_WINDOW = IN_SESSION & (_m.seq >= sa.bindparam("first_seq", type_=sa.BigInteger))
_UNFILTERED = _rows(LIVE & one_of(_m.kind, KINDS) & _IN_WINDOW.is_not(True))

_LATEST = (
    sa.select(_m.pk, _m.name, _m.role, _m.size)
    .where(_m.space == sa.bindparam("space"))
    .order_by(_m.position.desc())
    .limit(200)
    .subquery()
)
_SPEAKERS = (
    sa.select(_LATEST.c.name).where(_LATEST.c.name != "", _LATEST.c.role != "tool").distinct()
)


_RECENT_OPENINGS = (
    sa.select(sa.func.substr(bodies.c.text, 1, sa.bindparam("characters", type_=sa.Integer)))
    .join_from(_LATEST, bodies, bodies.c.pk == _LATEST.c.pk)
    .where(_LATEST.c.role == "user", _LATEST.c.size <= _SHORT_TURN)
    .order_by(_LATEST.c.pk.desc())
    .limit(sa.bindparam("turns"))
)
_WITHIN = (
    sa.select(passages.c.start, passages.c.end)
    .where(passages.c.memory == sa.bindparam("pk"))
    .where(passages.c.start.between(sa.bindparam("low"), sa.bindparam("high")))
    .order_by(passages.c.start)
)
_FIRST_START = sa.select(sa.func.min(passages.c.start)).where(
    passages.c.memory == sa.bindparam("pk")
)


def read(
    tx: Transaction,
    spaces: Sequence[Space],
    only: Filter,
    hits: Sequence[int],
    seeds: Sequence[int],
    leaders: Sequence[int],
) -> Candidates:
    """Read the `hits` and the turns around the best of them, as far as they may be recalled.

    Each of the `seeds` brings its neighbours and its session's opening, and each of the `leaders`
    as many turns as an episode may span.
    """
    if len(spaces) == 1 and only == Filter(window=only.window):
        session, seq = only.window or (None, None)
        query, values = _UNFILTERED, live_values(spaces[0]) | {"session": session, "first_seq": seq}
    else:
        query, values = _rows(*(matching(space, only) for space in spaces)), {}
    values |= {"hits": hits, "seeds": seeds, "leaders": leaders}
    found = fetch_json_rows(tx, query, values)
    *figures, role, name, offset = list(zip(*found, strict=True)) or [()] * 11
    columns = np.array(figures, np.int64)
    order = np.lexsort((columns[2], columns[1]))
    return Candidates(*columns[:, order], *np.array([role, name, offset], object)[:, order])


def speakers(tx: Transaction, spaces: Sequence[Space]) -> set[str]:
    """Read the names on each space's latest turns."""
    return {name for space in spaces for (name,) in tx.tuples(_SPEAKERS, {"space": space.pk})}


def recent_openings(tx: Transaction, space: Space, turns: int, characters: int) -> list[str]:
    """Read how the space's latest short turns by users begin."""
    values = {"space": space.pk, "turns": turns, "characters": characters}
    return [opening for (opening,) in tx.tuples(_RECENT_OPENINGS, values)]


def last_session(tx: Transaction, space: Space, other_than: Collection[str]) -> str | None:
    """Name the session of the turn that was said last, passing over some sessions."""
    named = sessions.c.name
    spoken = sa.select(named).join_from(memories, sessions, sessions.c.pk == _m.session)
    spoken = spoken.where(live(space), SPOKEN, named.not_in(other_than))
    name: str | None = tx.value(spoken.order_by(_m.created_at.desc(), _m.pk.desc()).limit(1))
    return name


def passages_near(tx: Transaction, pk: int, start: int | None, reach: int) -> list[Span]:
    """Read, in order, a memory's passages that begin within reach of `start`, or of its first."""
    if start is None:
        start = int(tx.value(_FIRST_START, {"pk": pk}) or 0)
    values = {"pk": pk, "low": start - reach, "high": start + reach}
    return [Span(*row) for row in tx.tuples(_WITHIN, values)]
