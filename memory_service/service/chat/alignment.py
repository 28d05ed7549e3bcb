"""Lining a client's history up with the turns of one stored session."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from memory_service.service.chat.turns import Turn
from memory_service.store.chat_turns import Row

# An alignment grows from a pair of equal turns, which is sought this near the end of each side.
_ANCHORS = 6
# How many stored turns in a row a history may leave out: answers that were regenerated, say.
_SKIPPED = 16


@dataclass(frozen=True, slots=True)
class History:
    """`past` counts the turns up to the last answer. The rest are what is being asked now."""

    turns: Sequence[Turn]
    past: int

    @classmethod
    def of(cls, turns: Sequence[Turn]) -> "History":
        return cls(turns, max((n + 1 for n, turn in enumerate(turns) if turn.is_answer), default=0))


@dataclass(frozen=True, slots=True)
class Alignment:
    """`pairs` gives the stored turn for each place in the history that has one.

    It is `open` if the session has only answers after those, so that the history can extend it.
    """

    pairs: Mapping[int, Row]
    open: bool = True

    @property
    def end(self) -> int:
        """How many turns there are up to the last that is stored."""
        return max(self.pairs, default=-1) + 1


def align(history: History, rows: Sequence[Row]) -> Alignment:
    """The alignment that explains the most of the history's past, most plainly."""
    places = _places(history, rows)
    requests = [n for n, row in enumerate(rows) if row.role != "assistant"]
    latest = requests[-1] if requests else -1

    def merit(path: dict[int, int]) -> tuple[int, ...]:
        first, last = min(path.values()), max(path.values())
        spanned = bisect_right(requests, last) - bisect_left(requests, first)
        left_out = spanned - sum(not history.turns[turn].is_answer for turn in path)
        explained = sum(turn < history.past for turn in path)
        return explained, -left_out, last >= latest, len(path), last

    best = max(_paths(history, places), key=merit, default=None)
    if best is None:
        return Alignment({})
    return Alignment({turn: rows[n] for turn, n in best.items()}, max(best.values()) >= latest)


def _places(history: History, rows: Sequence[Row]) -> list[list[int]]:
    """For each turn, the rows that say the same. One from another route is known by its text."""
    by_text = {(str(turn.draft.role), turn.digest): turn.key for turn in history.turns}
    by_key = defaultdict(list)
    for place, row in enumerate(rows):
        by_key[row.key or by_text.get((row.role, row.digest))].append(place)
    return [by_key[turn.key] for turn in history.turns]


def _paths(history: History, places: Sequence[list[int]]) -> Iterator[dict[int, int]]:
    anchors = [turn for turn in range(history.past or len(places)) if places[turn]]
    for turn in anchors[-_ANCHORS:]:
        # The first as well as the latest: a client may go back to where the session began.
        for place in {*places[turn][-_ANCHORS:], places[turn][0]}:
            yield {turn: place, **_before(places, turn, place), **_after(places, turn, place)}


def _before(places: Sequence[list[int]], anchor: int, place: int) -> dict[int, int]:
    path = {}
    for turn in reversed(range(anchor)):
        earlier = bisect_left(places[turn], place)
        if earlier and place - places[turn][earlier - 1] <= _SKIPPED:
            path[turn] = place = places[turn][earlier - 1]
    return path


def _after(places: Sequence[list[int]], anchor: int, place: int) -> dict[int, int]:
    """With no limit to what is skipped: an edit leaves a whole branch behind."""
    path = {}
    for turn in range(anchor + 1, len(places)):
        if (later := bisect_right(places[turn], place)) < len(places[turn]):
            path[turn] = place = places[turn][later]
    return path
