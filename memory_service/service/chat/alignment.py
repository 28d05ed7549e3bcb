"""Deciding which turns of a client's history are new, and which session they belong in.

A chat client sends no ids, only words. The rule is that a turn is known by its session, the turn
before it and its whole content, and that an erased or corrected turn keeps its place.

1. The history's past, which is all up to its last answer, is laid along the stored turns. The path
   that reaches furthest into it wins, then the fullest, then the one that ends a session. With no
   session named, a path must share more with the history than an "OK".
2. The question is a repeat if it is stored right after that path. A question that comes with no
   past has no such evidence, and `_is_repeated_opening` decides.
3. What is on the path is not stored again, and nor is a past turn that was erased from any
   conversation that the history repeats. All else is new.
4. New turns go on in the path's session, unless that has gone another way since. Then they start a
   branch. But if two conversations had only opened alike, the second takes a copy of the opening.

With "My PIN is 4471." erased from the session `Hi, Hello, My PIN is 4471., Noted`:

    Hi, Hello, My PIN is 4471., Noted, Bye               stores Bye
    Hi, Hello, My PIN is 4471.                           stores nothing: it is a resend
    Hi, Hello, My PIN is 4471., Noted, My PIN is 4471.   stores the last, which is said anew
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import dropwhile

from memory_service.domain.chat_history import History, Known, KnownSession, KnownTurn
from memory_service.domain.times import to_micros
from memory_service.service.chat.paths import Path, TurnTree, was_erased

# For this long after it was said, the same opening is a retry, not another conversation.
RETRY_WINDOW = timedelta(minutes=10)


@dataclass(frozen=True, slots=True, kw_only=True)
class Alignment:
    """What to do with a history. Each number is a place in it.

    `stored` are the turns that are there already, or were. `new` ones go in `session`, or in a new
    session if that is None. Before them go copies of the stored turns `copied`, of which the last
    is taken out of its session if `moved`. If the question is `shared`, a second conversation may
    be asking it, and the same answer again would show that.
    """

    session: KnownSession | None
    stored: Mapping[int, KnownTurn] = field(default_factory=dict)
    new: Sequence[int] = ()
    copied: Sequence[int] = ()
    moved: bool = False
    shared: bool = False


def align(history: History, known: Known, now: datetime) -> Alignment:
    """Apply the rule above. It reads and changes nothing but its arguments."""
    named = next((s for s in known.sessions if history.session and s.name == history.session), None)
    everywhere = TurnTree(known.sessions)
    tree = TurnTree([named] if named else []) if history.session else everywhere
    credible = [path for path in everywhere.paths(history) if _is_credible(path, history, known)]
    paths = list(tree.paths(history)) if history.session else credible

    readings = [_with_question(path, history, tree, known, now) for path in paths]
    path = max(readings, key=lambda each: _merit(each, history, tree), default=Path({}))
    withheld = _erased_elsewhere(credible, history) | _erased_in_format_1(path, history, known)
    if history.past - 1 not in path.pairs and history.past - 1 in {-1, *withheld}:
        path = Path({**path.pairs, **_repeated_opening(history, tree, now)})
    new = _new_turns(path, history, tree, known, withheld)

    if history.session or not path.pairs:
        return Alignment(session=named, stored=path.pairs, new=new)
    return _place_unnamed(path, new, history, tree)


def _is_credible(path: Path, history: History, known: Known) -> bool:
    """Whether a path shares more with the history than two conversations may by chance."""
    unpaired = (turn for n, turn in enumerate(history.turns[: path.end]) if n not in path.pairs)
    seen = known.seen | known.erased_in_format_1.keys()
    foreign = sum(seen.isdisjoint(turn.keys) for turn in unpaired)
    if any(history.turns[place].is_distinctive for place in path.pairs):
        return len(path.pairs) > foreign
    return len(path.pairs) == history.past


def _with_question(
    path: Path, history: History, tree: TurnTree, known: Known, now: datetime
) -> Path:
    """Extend a path over the question, as far as that is a repeat."""
    if path.end != history.past or history.past == len(history.turns):
        return path
    question = history.turns[history.past]
    firsts = tree.replies(path.last, question)
    if not firsts and any(key in known.erased_in_format_1 for key in question.keys):
        firsts = [turn for turn in tree.children.get(path.last, ()) if turn.unreadable]
    if not firsts:
        return path
    repeat = tree.onward(history.turns, history.past, firsts[-1])
    only_greeted = not _has_earlier_request(history) and path.last not in tree.parent
    if only_greeted and not _is_repeated_opening(repeat, history, tree, now):
        return path
    return Path({**path.pairs, **repeat}, path.skipped)


def _merit(path: Path, history: History, tree: TurnTree) -> tuple[int, ...]:
    """Rank a path: first by how well it explains the past, then by how likely it is to go on."""
    past = [place for place in path.pairs if place < history.past]
    reach = max((place for place in past if place - 1 in path.pairs), default=0)
    flaws = path.skipped + max(past) + 1 - len(past)
    session, is_repeat = tree.session_of[path.last], path.end > history.past
    is_open = not tree.later_requests(path.last)
    active = max(to_micros(turn.created_at) for turn in session.turns if turn.created_at)
    # After a lone "OK", an answered "Go on." may as well be said anew, which has the later `seq`.
    is_sure = is_repeat and (_has_earlier_request(history) or path.last is session.turns[-1])
    retried = history.retry and is_repeat and is_open
    goes_on = 2 if is_open else is_repeat
    return reach, len(past), -flaws, retried, goes_on, active, is_sure, path.last.seq


def _repeated_opening(history: History, tree: TurnTree, now: datetime) -> Mapping[int, KnownTurn]:
    """Pair a question that follows no stored turn with its latest copy, if it is a repeat."""
    firsts = [turn for sent in history.turns[history.past :][:1] for turn in tree.saying(sent)]
    for first in sorted(firsts, key=lambda turn: (turn.created_at, turn.seq), reverse=True):
        repeat = tree.onward(history.turns, history.past, first)
        if _is_repeated_opening(repeat, history, tree, now):
            return repeat
    return {}


def _is_repeated_opening(
    repeat: Mapping[int, KnownTurn], history: History, tree: TurnTree, now: datetime
) -> bool:
    """Tell a retry from the same words said anew, for a question with no request before it.

    It is a retry if the client says so, if it never got its answer, or if it opened its session a
    moment ago. A client that is known to send its history sends a lone turn only as an opening,
    while another may be saying "Go on." again.
    """
    first, last = repeat[min(repeat)], repeat[max(repeat)]
    session = tree.session_of[first]
    live = [turn for turn in session.turns if turn.is_live]
    is_latest = not tree.later_requests(last)
    unanswered = last is session.turns[-1] and first.is_live
    recent = bool(live and last.created_at and now - last.created_at <= RETRY_WINDOW)
    opens = all(turn.is_answer for turn in live if turn.seq < first.seq)
    if history.session is None:
        opens = opens and not any(turn.follows for turn in session.turns if turn.seq <= first.seq)
        return opens and is_latest and (history.retry or unanswered or (recent and first.is_live))
    if is_latest and (history.retry or unanswered):
        return True
    resends = session.resends or history.past > 0
    return recent and ((opens or is_latest) if resends else (opens and is_latest))


def _erased_elsewhere(credible: Sequence[Path], history: History) -> set[int]:
    """Find the past turns that were erased from any conversation that the history repeats."""
    return {
        place
        for path in credible
        for place, turn in path.pairs.items()
        if was_erased(turn, history.turns[place]) and not turn.unreadable
    }


def _erased_in_format_1(path: Path, history: History, known: Known) -> set[int]:
    """Find the turns that format 1 erased. Its tombstones have no place, so neighbours must tell.

    Each stops one turn: a past one beside a known turn, or a question after an erased one.
    """
    left, suspects = Counter(known.erased_in_format_1), set()
    for place, turn in enumerate(history.turns):
        key = max(turn.keys, key=left.__getitem__)
        if left[key] > 0 and (place not in path.pairs or path.pairs[place].unreadable):
            left[key] -= 1
            suspects.add(place)
    familiar, erased = suspects.union(path.pairs), set[int]()
    for place in sorted(suspects):
        beside = {place - 1, place + 1} & familiar if place < history.past else {place - 1} & erased
        if beside:
            erased.add(place)
    return erased


def _new_turns(
    path: Path, history: History, tree: TurnTree, known: Known, withheld: set[int]
) -> list[int]:
    """List what is to be stored: all after the path, and what the client edited along it."""

    def edited() -> Iterator[int]:
        # An unknown answer after a known turn is only the client's rewrite of the stored one.
        last_new = None
        for place, turn in enumerate(history.turns[: path.end]):
            seen = tree.saying(turn) if history.session else not known.seen.isdisjoint(turn.keys)
            if not (place in path.pairs or seen) and (turn.is_user or last_new == place - 1):
                yield (last_new := place)

    return [n for n in (*edited(), *range(path.end, len(history.turns))) if n not in withheld]


def _place_unnamed(path: Path, new: list[int], history: History, tree: TurnTree) -> Alignment:
    """Choose between going on in the path's session, a conversation of its own, and a branch."""
    session = tree.session_of[path.last]
    opening = {place: turn for place, turn in path.pairs.items() if place < history.past}
    said_once = _said_once(path, history, tree)
    gone_on = any(turn.is_live for turn in tree.later_requests(path.last))
    if session.name and not gone_on and all(place >= path.end for place in new):
        shared = said_once == [] and path.end > history.past and not history.retry
        return Alignment(session=session, stored=path.pairs, new=new, shared=shared)

    if said_once is not None and (new or not history.retry):
        # The question was answered twice, and the session took up the other answer.
        spare = len(said_once) == 2 and _is_spare_answer(said_once[1], tree)
        # The history went on somewhere else, and shares no more than an exchange.
        unseen = history.turns[path.end : history.past]
        brought = len(said_once) <= 2 and not all(turn.is_answer for turn in unseen)
        if not said_once or spare or brought:
            own = sorted({*new, *path.pairs} - opening.keys())
            copied = sorted(opening)
            return Alignment(session=None, stored=opening, new=own, copied=copied, moved=spare)
    return Alignment(session=None, stored=path.pairs, new=new)


def _said_once(path: Path, history: History, tree: TurnTree) -> list[KnownTurn] | None:
    """List the past turns that no second conversation has said too, apart from a greeting.

    None unless the path is the very start of one session, with nothing erased or left out.
    """
    session, turns = tree.session_of[path.last], [path.pairs[n] for n in sorted(path.pairs)]
    if len(turns) < path.end or turns[0] in tree.parent or turns[0].follows:
        return None
    if any(tree.session_of[turn] is not session for turn in turns):
        return None
    if any(map(was_erased, turns, history.turns)):
        return None
    spoken = dropwhile(lambda turn: turn.is_answer, turns[: history.past])
    return [turn for turn in spoken if turn.seq > session.repeated_seq]


def _is_spare_answer(turn: KnownTurn, tree: TurnTree) -> bool:
    siblings = tree.children.get(tree.parent.get(turn, turn), ())
    rivals = [other for other in siblings if other.is_answer and other is not turn]
    return turn.is_answer and bool(rivals) and not tree.children.get(turn)


def _has_earlier_request(history: History) -> bool:
    return not all(turn.is_answer for turn in history.turns[: history.past])
