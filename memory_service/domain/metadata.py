"""What a filter can ask of a memory's metadata, and whether the metadata meets it."""

import operator
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memory_service.domain.errors import InvalidError
from memory_service.domain.times import from_iso

Scalar = str | int | float | bool

MOST_KEYS, MOST_CHOICES = 32, 100

_COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")  # so that an id such as "20240301" is not a time


@dataclass(frozen=True, slots=True)
class AnyOf:
    """Met by a value equal to one of these. 1 equals 1.0, but neither "1" nor true."""

    values: tuple[Scalar, ...]

    def admits(self, stored: Any) -> bool:
        return any(
            stored == value and isinstance(stored, bool) == isinstance(value, bool)
            for value in self.values
        )


@dataclass(frozen=True, slots=True)
class Range:
    """Met by a value within bounds such as `("gt", 1)`, which are all numbers or all times."""

    bounds: tuple[tuple[str, float | datetime], ...]

    def admits(self, stored: Any) -> bool:
        value: Any = _time(stored) if isinstance(self.bounds[0][1], datetime) else _number(stored)
        return value is not None and all(_COMPARISONS[how](value, at) for how, at in self.bounds)


Wanted = AnyOf | Range


def meets(metadata: Mapping[str, Any], conditions: Mapping[str, Wanted]) -> bool:
    """Say whether, for each key of the conditions, the metadata has a value that is wanted."""
    return all(any(map(each.admits, _values(metadata, key))) for key, each in conditions.items())


def read_conditions(given: Any, field: str) -> dict[str, Wanted]:
    """Read a filter's `metadata` from JSON, or raise `InvalidError` naming `field`."""
    if not (isinstance(given, dict) and 0 < len(given) <= MOST_KEYS):
        raise InvalidError(
            f'{field} must be a JSON object of 1 to {MOST_KEYS} keys, like {{"topic": "home"}}.',
            field=field,
        )
    return {key: _wanted(value, f"{field}.{key[:100]}") for key, value in given.items()}


def _values(holder: Mapping[str, Any], key: str) -> Iterator[Any]:
    """Yield the values under a key, and of a list each item.

    "trip.city" is the key of that very name if there is one, and else "city" inside "trip".
    """
    if key in holder:
        yield from _items(holder[key])
    elif "." in key:
        for name, inner in holder.items():
            if key.startswith(f"{name}."):
                for item in _items(inner):
                    if isinstance(item, dict):
                        yield from _values(item, key[len(name) + 1 :])


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _wanted(given: Any, field: str) -> Wanted:
    if isinstance(given, dict):
        return _range(given, field)
    values = _items(given)
    if not (0 < len(values) <= MOST_CHOICES and all(isinstance(v, Scalar) for v in values)):
        raise InvalidError(
            f"{field} must be a string, a number or a boolean, a list of 1 to {MOST_CHOICES} of "
            'those, or a range like {"gt": 1}.',
            field=field,
        )
    return AnyOf(tuple(values))


def _range(given: Mapping[str, Any], field: str) -> Range:
    if not given or given.keys() - _COMPARISONS.keys():
        raise InvalidError(
            f"{field} is an object, so it must be a range with some of gt, gte, lt and lte. Give "
            'several values as a list, and name a nested value with a dot, like "trip.city".',
            field=field,
        )
    for read in (_number, _time):
        bounds = tuple((how, at) for how in given if (at := read(given[how])) is not None)
        if len(bounds) == len(given):
            return Range(bounds)
    raise InvalidError(
        f"The bounds of {field} must all be numbers, or all be ISO 8601 times like "
        "2024-03-01T09:00:00Z.",
        field=field,
    )


def _number(value: Any) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def _time(value: Any) -> datetime | None:
    try:
        return from_iso(value.upper()) if isinstance(value, str) and _DATE.match(value) else None
    except ValueError:
        return None
