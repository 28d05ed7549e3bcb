"""Finding, creating and listing sessions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from memory_service.domain.page import Page, page_of
from memory_service.domain.space import Session, SessionFilter, Space
from memory_service.domain.text_search import fold
from memory_service.store import turn_tombstones
from memory_service.store.database import Transaction
from memory_service.store.list_parameters import numbers
from memory_service.store.schema import bodies, memories, sessions
from memory_service.store.visibility import SPOKEN, live, unindexed_created_at

# In the order begun, in the reverse of that, or with the latest turn first.
Order = Literal["oldest", "newest", "recent"]

_OPENING_CHARACTERS = 200
_m, _s = memories.c, sessions.c
_END = _s.pk, _s.last_seq, _s.last_at
_KNOWN = sa.select(*_END).where(_s.space == sa.bindparam("space"), _s.name == sa.bindparam("name"))
_CREATE = sessions.insert().returning(*_END)
_UPDATE = sessions.update().where(_s.pk == sa.bindparam("session"))
# A cursor in the order `recent` holds both a time, counted from this one, and a `pk` below this.
_FIRST_MOMENT, _PKS = datetime.min.replace(tzinfo=UTC), 2**63
_MICROSECOND = timedelta(microseconds=1)
_LAST_MOMENT = datetime.max.replace(tzinfo=UTC)
_ALL_TIME = _LAST_MOMENT - _FIRST_MOMENT


@dataclass(slots=True)
class SessionEnd:
    """Where a session ends: its last `seq`, even if erased, and the time of its latest turn."""

    pk: int
    last_seq: int
    last_at: datetime | None


def find(tx: Transaction, space: Space, name: str) -> int | None:
    """Look up a session's `pk` by its name."""
    pk: int | None = tx.value(_KNOWN, {"space": space.pk, "name": name})
    return pk


def name_of(tx: Transaction, pk: int) -> str | None:
    name: str | None = tx.value(sa.select(_s.name).where(_s.pk == pk))
    return name


def holding(tx: Transaction, pks: Sequence[int]) -> Sequence[str]:
    """Name the sessions that these memories belong to."""
    theirs = sa.select(_m.session).where(_m.pk.in_(numbers(pks)))
    return tx.values(sa.select(_s.name).where(_s.pk.in_(theirs)))


def find_or_create(tx: Transaction, space: Space, name: str) -> SessionEnd:
    """Find a session's end, creating the session if need be. The space must be locked.

    A session that was erased goes on after its tombstones, so that no `seq` is used twice.
    """
    named = {"space": space.pk, "name": name}
    if (row := tx.row(_KNOWN, named)) is None:
        row = tx.row(_CREATE, named | {"last_seq": turn_tombstones.last_seq(tx, space, name)})
    return SessionEnd(*row)


def update(tx: Transaction, pk: int, changes: Mapping[str, Any]) -> None:
    """Set columns of a session."""
    tx.run(_UPDATE, {"session": pk, **changes})


def restore(
    tx: Transaction, space: Space, name: str, last_seq: int, reviewed_seq: int, *, resends: bool
) -> None:
    """Give a session the state that was exported with it, unless it has gone further here."""
    behind = sessions.update().where(_s.space == space.pk, _s.name == name, _s.last_seq <= last_seq)
    reviewed = min(reviewed_seq, last_seq)
    furthest = sa.case((_s.reviewed_seq > reviewed, _s.reviewed_seq), else_=reviewed)
    tx.run(behind.values(last_seq=last_seq, reviewed_seq=furthest, resends=_s.resends | resends))


def title_id(session: str) -> str:
    """The id of the memory that holds a session's title."""
    return f"title/{session}"


def get(tx: Transaction, space: Space, name: str) -> Session | None:
    """Describe a session, if it holds a message."""
    row = tx.row(_listed(space).where(_s.name == name))
    return None if row is None else _session(row)


def titles(tx: Transaction, space: Space, names: Collection[str]) -> dict[str, str]:
    """Map those of these sessions that have a title to it."""
    named = sa.select(_s.name, _title(space)).where(_s.space == space.pk, _s.name.in_(names))
    return {name: title for name, title in tx.rows(named) if title}


def page(
    tx: Transaction,
    space: Space,
    cursor: int,
    limit: int,
    order: Order = "oldest",
    only: SessionFilter | None = None,
) -> Page[Session]:
    """List the sessions that hold a message."""
    query = _listed(space).where(*_matching(tx, space, only or SessionFilter())).limit(limit + 1)
    if order == "recent":
        if cursor:
            query = query.where(_less_recent_than(cursor))
        rows = tx.rows(query.order_by(_s.last_at.desc(), _s.pk.desc()))
        return page_of(rows, limit, _session, _recent_cursor)
    if cursor:
        cursor = min(cursor, _PKS - 1)
        query = query.where(_s.pk < cursor if order == "newest" else _s.pk > cursor)
    rows = tx.rows(query.order_by(_s.pk.desc() if order == "newest" else _s.pk))
    return page_of(rows, limit, _session, lambda row: row.pk)


def exportable(tx: Transaction, space: Space, cursor: int, limit: int) -> Page[dict[str, Any]]:
    """List the sessions that have a title or a state which their turns do not show."""
    held = sa.select(sa.func.max(_m.seq)).where(_m.session == _s.pk).scalar_subquery()
    notable = _title(space).is_not(None) | (_s.last_seq > held) | (_s.reviewed_seq > 0) | _s.resends
    names = "id", "title", "last_seq", "reviewed_seq", "resends"
    query = sa.select(_s.pk, _s.name, _title(space), _s.last_seq, _s.reviewed_seq, _s.resends)
    query = query.where(_s.space == space.pk, _s.pk > cursor, _turns(space).exists(), notable)
    rows = tx.rows(query.order_by(_s.pk).limit(limit + 1))
    return page_of(rows, limit, lambda r: dict(zip(names, r[1:], strict=True)), lambda r: r.pk)


def _turns(space: Space) -> sa.Select[Any]:
    return sa.select(_m.pk).where(_m.session == _s.pk, _m.seq.is_not(None), live(space))


def _title(space: Space) -> sa.ScalarSelect[Any]:
    its = sa.select(bodies.c.text).where(bodies.c.pk == _m.pk, _m.id == title_id("") + _s.name)
    return its.where(live(space)).scalar_subquery()


def _opening(space: Space) -> sa.ScalarSelect[Any]:
    first = _turns(space).where(SPOKEN, _m.size > 0).order_by(_m.seq).limit(1).correlate(sessions)
    start = sa.func.substr(bodies.c.text, 1, _OPENING_CHARACTERS)
    return sa.select(start).where(bodies.c.pk == first.scalar_subquery()).scalar_subquery()


def _matching(tx: Transaction, space: Space, only: SessionFilter) -> list[sa.ColumnElement[bool]]:
    conditions: list[sa.ColumnElement[bool]] = []
    if only.since or only.until:
        said = unindexed_created_at.between(only.since or _FIRST_MOMENT, only.until or _LAST_MOMENT)
        conditions.append(_turns(space).where(said).exists())
    if only.words:
        named = sa.select(_s.pk, _s.name, _title(space), _opening(space))
        rows, words = tx.rows(named.where(_s.space == space.pk)), fold(only.words)
        pks = [pk for pk, *texts in rows if any(words in fold(text or "") for text in texts)]
        conditions.append(_s.pk.in_(numbers(pks)))
    return conditions


def _listed(space: Space) -> sa.Select[*tuple[Any, ...]]:
    figures = sa.func.count(), sa.func.min(unindexed_created_at), sa.func.max(unindexed_created_at)
    turns = _turns(space)
    columns = [turns.with_only_columns(figure).scalar_subquery() for figure in figures]
    query = sa.select(_s.pk, _s.last_at, _s.name, _title(space), _opening(space), *columns)
    return query.where(_s.space == space.pk, turns.exists())


def _recent_cursor(row: Any) -> int:
    return int((row.last_at - _FIRST_MOMENT) // _MICROSECOND * _PKS + row.pk)


def _less_recent_than(cursor: int) -> sa.ColumnElement[bool]:
    micros, pk = divmod(cursor, _PKS)
    last_at = _FIRST_MOMENT + min(micros * _MICROSECOND, _ALL_TIME)
    return (_s.last_at <= last_at) & ((_s.last_at < last_at) | (_s.pk < pk))


def _session(row: Any) -> Session:
    _, _, name, title, opening, messages, first_at, last_at = row
    return Session(
        id=name,
        title=title,
        opening=opening or "",
        messages=messages,
        first_at=first_at,
        last_at=last_at,
    )
