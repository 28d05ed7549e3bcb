"""The profile's lines. A row only points into its turn's text, and is deleted with that turn.

A withdrawal is the tombstone of a made-up id. So it holds no words, outlives an edit and a new
labelling, and travels with an export.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from memory_service.domain.profile import Preference, ProfileLine
from memory_service.domain.space import Space
from memory_service.store import identity
from memory_service.store.database import Transaction
from memory_service.store.list_parameters import numbers
from memory_service.store.schema import bodies, memories, profile_lines
from memory_service.store.visibility import LIVE, live_values

_m, _p = memories.c, profile_lines.c
_MOST_LINES = 1000

# A turn that is dated in the future counts from when it was written, or it would win for good.
_SAID_AT = sa.case((_m.created_at > _m.updated_at, _m.updated_at), else_=_m.created_at)
_STATED = (
    sa.select(
        *(_p.memory, _p.subtopic, _p.start, _p.end, _m.id, _m.name, _m.created_at, _m.position),
        _SAID_AT.label("said_at"),
    )
    .join_from(profile_lines, memories, _m.pk == _p.memory)
    .where(_p.space == sa.bindparam("space"), LIVE)
)
_RANKED = _STATED.add_columns(
    sa.func.row_number()
    .over(partition_by=(_m.name, _p.subtopic), order_by=(_SAID_AT.desc(), _m.position.desc()))
    .label("place")
).subquery()
_r = _RANKED.c
_LATEST = (
    sa.select(_RANKED, sa.func.substr(bodies.c.text, _r.start + 1, _r.end - _r.start).label("text"))
    .join_from(_RANKED, bodies, bodies.c.pk == _r.memory)
    .where(_r.place == 1)
    .order_by(_r.said_at.desc(), _r.position.desc(), _r.start.desc(), _r.subtopic)
    .limit(_MOST_LINES)
)
_FORGET = profile_lines.delete().where(_p.memory.in_(numbers("pks")))


def record(tx: Transaction, found: Mapping[int, Sequence[Preference]]) -> None:
    """Replace the preferences of some turns, by their `pk`. Those that are gone are skipped."""
    if found:
        tx.run(_FORGET, {"pks": list(found)})
    if stating := [pk for pk, preferences in found.items() if preferences]:
        rows = [
            {"space": space, "memory": pk, "subtopic": each.subtopic, **each.span._asdict()}
            for pk, space in tx.rows(sa.select(_m.pk, _m.space).where(_m.pk.in_(stating)))
            for each in found[pk]
        ]
        tx.run_each(profile_lines.insert(), rows)


def in_force(tx: Transaction, space: Space) -> list[ProfileLine]:
    """List each speaker's latest line on each subtopic, oldest first, unless it was withdrawn.

    Words that are on several subtopics are listed once.
    """
    if not (rows := tx.rows(_LATEST, live_values(space))):
        return []
    withdrawn = identity.erased_ids(tx, space, [id_ for row in rows for id_ in _withdrawals(row)])
    lines = {
        (row.memory, row.start): _line(row)
        for row in reversed(rows)
        if withdrawn.isdisjoint(_withdrawals(row))
    }
    return list(lines.values())


def withdraw(tx: Transaction, space: Space, line: ProfileLine) -> None:
    """Withdraw a line with all that it replaced, so that none of those takes its place."""
    same = _STATED.where(_p.subtopic == line.subtopic, _m.name.is_not_distinct_from(line.speaker))
    rows = tx.rows(same, live_values(space))
    identity.mark_erased(tx, space, (id_ for row in rows for id_ in _withdrawals(row)))


def _withdrawals(row: Any) -> tuple[str, str]:
    """The ids that mark a line as withdrawn. An edit may move it, and new heads may reclass it."""
    return f"profile/{row.id}/{row.subtopic}", f"profile/{row.id}/{row.start}-{row.end}"


def _line(row: Any) -> ProfileLine:
    return ProfileLine(
        id=identity.hashed(row.id, row.subtopic)[:20],
        subtopic=row.subtopic,
        text=row.text,
        speaker=row.name,
        memory=row.id,
        created_at=row.created_at,
    )
