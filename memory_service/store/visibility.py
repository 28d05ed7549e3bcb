"""The conditions under which a read may see a memory."""

from datetime import UTC, datetime

import sqlalchemy as sa

from memory_service.domain.filter import Filter
from memory_service.domain.space import Space
from memory_service.store.list_parameters import numbers, one_of
from memory_service.store.schema import memories, sessions

Condition = sa.ColumnElement[bool]

_m, _named = memories.c, sessions.alias("named")
_FIRST_MOMENT = datetime.min.replace(tzinfo=UTC)

# `created_at` in a form that no index has. Given the bare column, SQLite's planner would walk the
# whole space by age rather than look up a session or a key.
unindexed_created_at = _m.created_at.op("+")(sa.literal_column("0"))

SPOKEN = _m.seq.is_not(None) & ~one_of(_m.role, ("system", "developer"))


def _live(space: object, now: object, horizon: object) -> Condition:
    condition = (_m.space == space) & (_m.expires_at.is_(None) | (_m.expires_at > now))
    if horizon is None:
        return condition
    sources_kept = _m.oldest_source_at.is_(None) | (_m.oldest_source_at >= horizon)
    return condition & (unindexed_created_at >= horizon) & sources_kept


def live(space: Space) -> Condition:
    """Match the memories of a space that are past neither their time to live nor its retention."""
    return _live(space.pk, space.now, space.horizon)


LIVE = _live(sa.bindparam("space"), sa.bindparam("now"), sa.bindparam("horizon"))


def live_values(space: Space) -> dict[str, object]:
    """Give the parameters that make `LIVE`, in a prebuilt statement, mean `live(space)`."""
    return {"space": space.pk, "now": space.now, "horizon": space.horizon or _FIRST_MOMENT}


def session_pk(space: Space, session: str) -> sa.ScalarSelect[int]:
    """Build a subquery for the `pk` of a session."""
    return _session_pk(space.pk, session)


def _session_pk(space: object, session: object) -> sa.ScalarSelect[int]:
    named = (_named.c.space == space) & (_named.c.name == session)
    return sa.select(_named.c.pk).where(named).scalar_subquery()


# For a prebuilt statement, which takes `live_values` and the name as `session`.
IN_SESSION = _m.session == _session_pk(sa.bindparam("space"), sa.bindparam("session"))


def matching(space: Space, only: Filter) -> Condition:
    """Match the live memories that pass a filter, which must need no scan."""
    kinds: Condition = _m.kind.in_(only.kinds)
    conditions = [live(space), kinds | _m.id.in_(only.blocks) if only.blocks else kinds]
    if only.session is not None:
        conditions.append(_m.session == session_pk(space, only.session))
    if only.exclude_session is not None:
        conditions.append(_not(_m.session == session_pk(space, only.exclude_session)))
    if only.window is not None:
        session, seq = only.window
        conditions.append(_not((_m.session == session_pk(space, session)) & (_m.seq >= seq)))
    if only.agent is not None:
        conditions.append(_m.agent == only.agent)
    if only.roles is not None:
        conditions.append(_m.role.in_(only.roles))
    if only.memory is not None:
        conditions.append(_m.id == only.memory)
    if only.since is not None:
        conditions.append(_m.created_at >= only.since)
    if only.until is not None:
        conditions.append(_m.created_at <= only.until)
    if only.pks is not None:
        conditions.append(_m.pk.in_(numbers(only.pks)))
    conditions += [sa.or_(*map(_m.tags.contains, tags)) for tags in only.wanted_tags()]
    return sa.and_(*conditions)


def _not(condition: Condition) -> Condition:
    """Negate a condition, counting null as false: for a note, or for an unknown session."""
    return condition.is_not(True)
