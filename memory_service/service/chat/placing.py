"""Deciding which session a client's history belongs to, and which of its turns are new."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from memory_service.domain.ids import new_id
from memory_service.domain.space import Space
from memory_service.service.chat.alignment import Alignment, History, align
from memory_service.service.chat.turns import Turn
from memory_service.store import chat_turns
from memory_service.store.chat_turns import Copies, Ending, Row
from memory_service.store.database import Transaction

# For this long after it was answered, the same opening is a retry, not another conversation.
_RETRY_WINDOW = timedelta(minutes=10)
# Two conversations may well share an answer with fewer characters than this.
_DISTINCTIVE = 40
_CLUES = 8
_SESSIONS_TRIED = 6
_EXTRA_ROWS = 50


@dataclass(frozen=True, slots=True, kw_only=True)
class Sent:
    """`session` is the one that the client named. `retry` is its word that it sent this before."""

    history: History
    session: str | None
    retry: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Placement:
    """`stored` has the turns that the space holds already, and `new` those to add to `session`.

    `last_seq` is where that session ends now. A `replay` has no turn that is its alone.
    """

    session: str
    last_seq: int
    stored: Mapping[int, Row]
    new: Sequence[int]
    replay: bool
    known: Mapping[str, Copies]


@dataclass(frozen=True, slots=True)
class _Match:
    session: str
    last_seq: int
    alignment: Alignment


def place(tx: Transaction, space: Space, sent: Sent) -> Placement:
    history = sent.history
    known = chat_turns.find(tx, space, {turn.key for turn in history.turns})
    matches = []
    for name in [sent.session] if sent.session else _likely_sessions(history, known):
        ending = chat_turns.ending(tx, space, name, len(history.turns) + _EXTRA_ROWS)
        match = _Match(name, ending.last_seq, _aligned(sent, name, ending, known, space.now))
        if sent.session or _is_credible(match.alignment, history, known):
            matches.append(match)
    fresh = _Match(new_id(), 0, Alignment({}))
    best = max(matches, key=lambda match: _merit(match.alignment, history), default=fresh)
    if best.alignment.pairs and not sent.session:
        best = _branch(tx, space, history, best, known) or best
    pairs = best.alignment.pairs
    replay = all(known[turn.key].count > (n in pairs) for n, turn in enumerate(history.turns))
    new = _new(history, best, known, replay)
    # A history that parts from its session goes on in another, which holds only what is new.
    edited = any(turn < best.alignment.end for turn in new)
    home = best if sent.session or (best.alignment.open and not edited) else fresh
    return Placement(
        session=home.session,
        last_seq=home.last_seq,
        stored=_stored(history, best.alignment, known),
        new=new,
        replay=replay,
        known=known,
    )


def withdrawn(turn: Turn, latest: Sequence[Row | None]) -> bool:
    """Whether someone erased or edited one of these copies of the turn."""
    return any(row is None or row.digest != turn.digest for row in latest)


def _likely_sessions(history: History, known: Mapping[str, Copies]) -> list[str]:
    """Those that hold the history's latest turns. The rarer the words, the more they count."""
    votes: Counter[str] = Counter()
    clues = [known[turn.key] for turn in reversed(history.turns) if known[turn.key].rows]
    for clue in clues[:_CLUES]:
        votes.update({row.session: 1_000_000 // clue.count for row in clue.rows})
    return [session for session, _ in votes.most_common(_SESSIONS_TRIED)]


def _aligned(
    sent: Sent, session: str, ending: Ending, known: Mapping[str, Copies], now: datetime
) -> Alignment:
    older = [row for each in known.values() for row in each.rows if row.session == session]
    rows = sorted({*older, *ending.rows}, key=lambda row: row.seq)
    history, alignment = sent.history, align(sent.history, rows)
    asked = [row for turn, row in alignment.pairs.items() if turn >= history.past]
    if not asked or not all(turn.is_answer for turn in history.turns[: history.past]):
        return alignment
    # No earlier request is there to tell a retry from the same words said anew.
    last = max(asked, key=lambda row: row.seq)
    from_start = min(row.seq for row in alignment.pairs.values()) == rows[0].seq
    unfinished = alignment.open and (sent.retry or last.seq == ending.last_seq)
    recent = now - last.created_at <= _RETRY_WINDOW
    if sent.session or history.past:
        repeats = unfinished or (from_start and recent)
    else:
        repeats = from_start and (unfinished or (alignment.open and recent))
    if repeats:
        return alignment
    return align(History(history.turns[: history.past], history.past), rows)


def _is_credible(alignment: Alignment, history: History, known: Mapping[str, Copies]) -> bool:
    """Whether the history shares more with the session than an "OK"."""
    shared = [history.turns[turn] for turn in alignment.pairs]
    unpaired = (t for n, t in enumerate(history.turns[: history.past]) if n not in alignment.pairs)
    telling = any(not turn.is_answer or len(turn.draft.text) >= _DISTINCTIVE for turn in shared)
    return telling or (bool(shared) and all(withdrawn(t, known[t.key].latest) for t in unpaired))


def _merit(alignment: Alignment, history: History) -> tuple[list[bool], int, bool]:
    """The latest turns weigh most, since branches of a conversation share the earlier ones."""
    paired = [turn in alignment.pairs for turn in reversed(range(history.past))]
    return paired, len(alignment.pairs), alignment.open


def _branch(
    tx: Transaction, space: Space, history: History, trunk: _Match, known: Mapping[str, Copies]
) -> _Match | None:
    """The session in which an earlier request took the same way out of `trunk`."""
    pairs, end = trunk.alignment.pairs, trunk.alignment.end
    rest = history.turns[end:]
    firsts = (row for turn in rest[:1] for row in known[turn.key].rows)
    if (first := next((row for row in firsts if row.follows(pairs[end - 1].id)), None)) is None:
        return None
    ending = chat_turns.ending(tx, space, first.session, len(rest) + _EXTRA_ROWS)
    onward = align(History(rest, 1), [first, *(row for row in ending.rows if row.seq > first.seq)])
    both = {**pairs, **{end + turn: row for turn, row in onward.pairs.items()}}
    return _Match(first.session, ending.last_seq, Alignment(both, onward.open))


def _new(history: History, match: _Match, known: Mapping[str, Copies], replay: bool) -> list[int]:
    pairs, end = match.alignment.pairs, match.alignment.end
    # After the very last turn that a conversation ever had, erased words are being said anew.
    at_end = end >= max(history.past, 1) and pairs[end - 1].seq == match.last_seq
    new: list[int] = []
    for number, turn in enumerate(history.turns):
        its = known[turn.key]
        if number < end:
            # Here an unknown answer or result is the client's rewrite of one that is stored.
            follows_new = new[-1:] == [number - 1]
            is_new = not (number in pairs or its.count) and (
                turn.draft.role == "user" or follows_new
            )
        else:
            latest = its.latest if history.past else its.latest[:1]
            is_new = (at_end and not replay) or not withdrawn(turn, latest)
        if is_new:
            new.append(number)
    return new


def _stored(history: History, alignment: Alignment, known: Mapping[str, Copies]) -> dict[int, Row]:
    """With the turns that are in an earlier branch, where their words leave no doubt."""
    found = {n: known[turn.key] for n, turn in enumerate(history.turns[: alignment.end])}
    sole = {n: its.rows[0] for n, its in found.items() if its.count == len(its.rows) == 1}
    return {**sole, **alignment.pairs}
