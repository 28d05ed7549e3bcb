"""Filters in the JSON form of Qdrant's REST API, which both adapters start from."""

from collections.abc import Collection, Iterable, Sequence

from memory_service.domain.filter import Filter, tag
from memory_service.domain.memory import KINDS
from memory_service.domain.times import to_micros
from memory_service.index.encoding import STATEMENT_OF, Json, tag_number, tenant


def within(spaces: Sequence[int]) -> Json:
    """Select all points of these spaces, whose words decide how rare a word is."""
    return {"must": [_one_of("tenant", [tenant(space) for space in spaces])]}


def matching(spaces: Sequence[int], only: Filter, *, only_statements: bool = False) -> Json:
    """Select the points that a search may return."""
    admitted = _admitted(spaces, only, STATEMENT_OF if only_statements else "tenant")
    return {"must": admitted + _required(only), "must_not": _excluded(only)}


def of_tenant(*names: str) -> Json:
    """Make the condition that a point belongs to one of these tenants."""
    return _one_of("tenant", list(names))


def of_memories(memories: Collection[int]) -> Json:
    """Select the points of the memories with these `pk`s."""
    return {"must": [_one_of("memory", [int(pk) for pk in memories])]}


def of_space(space: int) -> Json:
    """Select a space's points, its scratchpad's included."""
    return {"must": [_one_of("tenant", [tenant(space), tenant(space, scratchpad=True)])]}


def _admitted(spaces: Sequence[int], only: Filter, key: str) -> list[Json]:
    of_kinds = [_one_of(key, [tenant(space) for space in spaces])]
    if set(only.kinds) != set(KINDS):
        of_kinds.append(_tagged("kind", only.kinds))
    if not only.blocks:
        return of_kinds
    pads = [tenant(space, scratchpad=True) for space in spaces]
    blocks = [_one_of(key, pads), _tagged("memory", only.blocks)]
    return [{"should": [{"must": of_kinds}, {"must": blocks}]}]


def _required(only: Filter) -> list[Json]:
    equal = {"session": only.session, "agent": only.agent, "memory": only.memory}
    conditions = [_tagged(name, [value]) for name, value in equal.items() if value is not None]
    conditions += [_one_of("tags", list(map(tag_number, tags))) for tags in only.wanted_tags()]
    if only.pks is not None:
        conditions.append(_one_of("memory", list(only.pks)))
    if only.roles is not None:
        conditions.append(_tagged("role", only.roles))
    bounds = {"gte": only.since, "lte": only.until}
    if period := {bound: to_micros(at) for bound, at in bounds.items() if at is not None}:
        conditions.append({"key": "created", "range": period})
    return conditions


def _excluded(only: Filter) -> list[Json]:
    conditions = []
    if only.exclude_session is not None:
        conditions.append(_tagged("session", [only.exclude_session]))
    if only.window is not None:
        session, first = only.window
        recent = {"key": "seq", "range": {"gte": max(first, 1)}}  # what is not a turn has seq 0
        conditions.append({"must": [_tagged("session", [session]), recent]})
    return conditions


def _tagged(name: str, values: Iterable[str]) -> Json:
    return _one_of("tags", [tag_number(tag(name, value)) for value in values])


def _one_of(key: str, values: list[str] | list[int]) -> Json:
    """Make the condition that a field has one of these values.

    An empty `any` matches nothing, whereas an empty `should` would match everything.
    """
    return {"key": key, "match": {"value": values[0]} if len(values) == 1 else {"any": values}}
