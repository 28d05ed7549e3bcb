"""One page of a list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    """Some items of a list. `next` is the cursor of the following page, or None on the last."""

    items: tuple[T, ...] = ()
    next: int | None = None


def page_of(
    rows: Sequence[R], limit: int, item: Callable[[R], T], cursor: Callable[[R], int]
) -> Page[T]:
    """Make a page from up to `limit + 1` rows; the extra one only shows that more follow."""
    more = len(rows) > limit
    return Page(tuple(map(item, rows[:limit])), cursor(rows[limit - 1]) if more else None)
