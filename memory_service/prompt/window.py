"""Choosing the window: the newest turns, which a prompt shows as they were said."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from memory_service.prompt.conversation import TurnGroup

# The window never shrinks below this share of its room for the sake of a steady start.
_FULLEST_CUT = 0.6


class WindowStart(NamedTuple):
    """The session that a prompt shows, and the `seq` of its first turn in view."""

    session: str
    seq: int


class InView(NamedTuple):
    """The turns that a prompt shows: those from the `seq` `first` on, and the one at `pinned`."""

    first: int = 0
    pinned: int | None = None


def take(
    groups: Iterable[TurnGroup], room: int, paid: TurnGroup | None = None
) -> tuple[list[TurnGroup], bool]:
    """Take the newest groups that fit, and say whether that is all of them.

    `paid` is the goal, which has its room already and stands in for its own group.
    """
    taken = []
    for group in groups:
        if paid and group.is_request and group.seq == paid.seq:
            taken.append(paid)
            continue
        room -= group.tokens
        if room < 0:
            return taken, False
        taken.append(group)
    return taken, True


def with_steady_start(taken: Sequence[TurnGroup]) -> Sequence[TurnGroup]:
    """Drop a few more of the oldest groups, so that later calls start the window at the same one.

    Providers cache a prompt by its prefix, which a window that slid with every turn would never
    repeat. Of the starts that keep the window full enough, this picks the one that lies just past
    the roundest `seq` in binary. That choice needs no state, and holds until it no longer fits or
    a rounder one comes into range.
    """
    sizes = list(accumulate(group.tokens for group in taken))
    starts = [n for n, size in enumerate(sizes) if size >= _FULLEST_CUT * sizes[-1]]
    requests = [n for n in starts if taken[n].is_request]
    starts = requests or starts
    if len(starts) < 2:
        return taken[: starts[0] + 1] if starts else taken
    start, _ = max(
        pairwise(starts), key=lambda pair: (taken[pair[0]].seq ^ taken[pair[1]].seq).bit_length()
    )
    return taken[: start + 1]
