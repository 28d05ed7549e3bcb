"""Finding the paths through stored turns that a history may have taken. `alignment.py` chooses."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from memory_service.domain.chat_history import History, KnownSession, KnownTurn, SentTurn

# A path is traced back from one of this many latest turns that are known at all.
_ANCHORS = 6
# How many stored turns in a row a history may leave out: answers that were regenerated, say.
_SKIPPED = 16


@dataclass(frozen=True, slots=True)
class Path:
    """`pairs` gives the known turn for each place in the history that has one.

    `skipped` counts the known turns along it that the history leaves out.
    """

    pairs: Mapping[int, KnownTurn]
    skipped: int = 0

    @property
    def end(self) -> int:
        """How many of the history's turns there are up to the last that is paired."""
        return max(self.pairs, default=-1) + 1

    @property
    def last(self) -> KnownTurn:
        return self.pairs[self.end - 1]


class TurnTree:
    """Known turns, each under the one before it: that which it `follows`, or else its neighbour."""

    def __init__(self, sessions: Sequence[KnownSession]) -> None:
        self.session_of = {turn: session for session in sessions for turn in session.turns}
        self.parent: dict[KnownTurn, KnownTurn] = {}
        self.children: dict[KnownTurn, list[KnownTurn]] = defaultdict(list)
        self._by_key: dict[str, list[KnownTurn]] = defaultdict(list)
        by_id = {turn.id: turn for turn in self.session_of if turn.id}
        for session in sessions:
            for before, turn in zip([None, *session.turns], session.turns, strict=False):
                named = by_id.get(turn.follows or "")
                if parent := named or before:
                    self.parent[turn] = parent
                    if named or parent.seq >= min(session.whole_from, turn.seq - 1):
                        self.children[parent].append(turn)
                for key in turn.keys:
                    self._by_key[key].append(turn)

    def saying(self, sent: SentTurn) -> list[KnownTurn]:
        """List the known turns that say, or said, the same."""
        return [turn for key in sent.keys for turn in self._by_key.get(key, ())]

    def paths(self, history: History) -> Iterator[Path]:
        """Yield the ways in which the history's past may lie along the tree."""
        past = history.turns[: history.past]
        known = (place for place in reversed(range(len(past))) if self.saying(past[place]))
        traced: set[tuple[int, KnownTurn]] = set()
        for place in islice(known, _ANCHORS):
            for anchor in self._anchors(past[place]):
                if (place, anchor) not in traced:
                    back = self._trace_back(history, place, anchor)
                    onward = self.onward(past, place, anchor)
                    yield (path := Path({**back.pairs, **onward}, back.skipped))
                    if not path.skipped and len(path.pairs) == path.end - min(path.pairs):
                        traced.update(path.pairs.items())  # no part of it can be better than all

    def onward(
        self, turns: Sequence[SentTurn], place: int, first: KnownTurn
    ) -> dict[int, KnownTurn]:
        """Pair `place` with `first`, and each next turn with a child of the last, while any is."""
        pairs = {place: first}
        for later in range(place + 1, len(turns)):
            if not (same := self.replies(pairs[later - 1], turns[later])):
                break
            pairs[later] = same[-1]
        return pairs

    def replies(self, parent: KnownTurn, sent: SentTurn) -> list[KnownTurn]:
        """List the turns right after `parent` that say the same as `sent`, or may have."""
        children = self.children.get(parent, ())
        corrected = [t for t in children if t.unreadable and t.is_live]
        same = [turn for turn in children if says(turn, sent)]
        return same or [turn for turn in corrected if turn.is_answer == sent.is_answer]

    def later_requests(self, turn: KnownTurn) -> list[KnownTurn]:
        """List the requests that its session has had since a turn."""
        return [t for t in self.session_of[turn].turns if t.seq > turn.seq and not t.is_answer]

    def _anchors(self, sent: SentTurn) -> Iterator[KnownTurn]:
        """Yield each session's latest turns that say the same, and its first, to go back to."""
        by_session = defaultdict(list)
        for turn in self.saying(sent):
            by_session[self.session_of[turn]].append(turn)
        for turns in by_session.values():
            yield from dict.fromkeys([*reversed(turns[-_ANCHORS:]), turns[0]])

    def _trace_back(self, history: History, place: int, turn: KnownTurn) -> Path:
        """Pair `place` with `turn`, and each turn before it with the nearest such ancestor."""
        pairs, skipped = {place: turn}, 0
        for earlier in reversed(range(place)):
            if (parent := self.parent.get(turn)) is None:
                break
            sent = history.turns[earlier]
            ancestors = enumerate(islice(self._ancestors(turn), _SKIPPED))
            found = next((each for each in ancestors if says(each[1], sent)), None)
            if parent.unreadable and not (found and found[0] <= 1):
                found = 0, parent
            if found:
                skipped, turn = skipped + found[0], found[1]
                pairs[earlier] = turn
        return Path(pairs, skipped)

    def _ancestors(self, turn: KnownTurn) -> Iterator[KnownTurn]:
        while parent := self.parent.get(turn):
            yield (turn := parent)


def says(known: KnownTurn, sent: SentTurn) -> bool:
    return not known.keys.isdisjoint(sent.keys)


def was_erased(known: KnownTurn, sent: SentTurn) -> bool:
    """Whether the words that the client sent for this turn have been erased or corrected."""
    return not known.is_live or (known.keys - known.erased_keys).isdisjoint(sent.keys)
