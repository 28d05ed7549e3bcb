"""Storing a history's new turns and the answer to it, in the caller's transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from memory_service.domain.chat_history import History, SentTurn
from memory_service.domain.ids import new_id
from memory_service.domain.memory import Draft, own_metadata
from memory_service.domain.space import Space
from memory_service.service.chat.alignment import Alignment, align
from memory_service.service.chat.paths import was_erased
from memory_service.service.writer import Writer
from memory_service.store import chat_turns, erasure, memories, reviews, writes
from memory_service.store.database import Transaction


@dataclass(frozen=True, slots=True, kw_only=True)
class Slot:
    """Where an answer is to be stored: in `session`, after the turn whose id is `question`.

    `shared` is the alignment's: a second conversation may have asked the same question.
    `answer` is the id that the client has been promised for it, and `rival` that of the latest
    answer that the question has already.
    """

    space: int
    session: str
    question: str
    shared: bool = False
    answer: str | None = None
    rival: str | None = None


@dataclass(frozen=True, slots=True)
class Recorded:
    """A history's session, the id of each place in it that is stored, and its answer's slot."""

    session: str | None
    ids: Mapping[int, str]
    slot: Slot | None = None


def locate(tx: Transaction, space: Space, history: History) -> Recorded:
    """Find where a history is stored, without adding to it."""
    aligned = align(history, chat_turns.read(tx, space, history), space.now)
    return Recorded(aligned.session.name if aligned.session else None, _live_ids(aligned))


def record_history(
    tx: Transaction, space: Space, history: History, drafts: Sequence[Draft], writer: Writer
) -> Recorded:
    """Store those of a history's turns that are new. `drafts` has one for each of its places."""
    aligned = align(history, chat_turns.read(tx, space, history), space.now)
    session = (aligned.session and aligned.session.name) or new_id()
    added = _copies(tx, space, aligned)
    added |= {n: replace(drafts[n], id=new_id(), origin="chat") for n in aligned.new}
    writer.add_new(tx, space, _linked(added, aligned, session))
    sends_history = not all(turn.is_answer for turn in history.turns[: history.past])
    if sends_history and not (aligned.session and aligned.session.resends):
        chat_turns.note_resending(tx, space, session)

    ids = _live_ids(aligned) | {place: str(draft.id) for place, draft in added.items()}
    last = len(history.turns) - 1
    # An answer to erased words could repeat them.
    if last not in ids or (
        last not in added and was_erased(aligned.stored[last], history.turns[last])
    ):
        return Recorded(session, ids)
    slot = Slot(space=space.pk, session=session, question=ids[last], shared=aligned.shared)
    return Recorded(session, ids, slot)


def record_answer(tx: Transaction, space: Space, slot: Slot, answer: Draft) -> None:
    """Store an answer, unless its question has had the same one or was erased meanwhile."""
    if (question := chat_turns.place_of(tx, space, slot.question)) is None:
        return
    keys = SentTurn.of(answer).keys
    same = chat_turns.same_answer(tx, space, question, keys)
    if same and (same.session is None or _may_go_unstored(tx, space, slot, answer)):
        if slot.shared and same.session is not None and same.session == question.session:
            chat_turns.note_repeat(tx, same.session, same.seq)
        return
    answer = replace(
        answer, id=slot.answer, session=slot.session, follows=slot.question, origin="chat"
    )
    # Past the writer's limit on the backlog, if need be: nobody will send this again.
    writes.add(tx, space, [answer])
    if space.reviewer:  # now rather than with the question, so that one call reads both
        reviews.request(tx, space, [answer])


def _may_go_unstored(tx: Transaction, space: Space, slot: Slot, repeat: Draft) -> bool:
    """Say whether a repeated answer needs no row: it has no id, or its rival can stand for it."""
    if slot.answer is None:
        return True
    rival = memories.get(tx, space, slot.rival) if slot.rival else None
    return rival is not None and (rival.text, rival.parts) == (repeat.text, repeat.parts)


def _live_ids(aligned: Alignment) -> dict[int, str]:
    return {place: str(turn.id) for place, turn in aligned.stored.items() if turn.is_live}


def _copies(tx: Transaction, space: Space, aligned: Alignment) -> dict[int, Draft]:
    """Make the drafts of the turns that a new session takes from the one that opened alike."""
    copies = {}
    for place in aligned.copied:
        if (turn := memories.get(tx, space, str(aligned.stored[place].id))) is None:
            continue
        [draft] = writes.as_drafts(tx, memories.with_originals(tx, [turn]))
        copies[place] = replace(draft, seq=None, follows=None, metadata=own_metadata(draft))
        if aligned.moved and place == aligned.copied[-1]:
            erasure.remove(tx, space, [turn.pk])
        else:
            copies[place] = replace(copies[place], id=new_id())
    return copies


def _linked(added: Mapping[int, Draft], aligned: Alignment, session: str) -> list[Draft]:
    """Put drafts in the session. Each names the turn before it, unless its `seq` will show that."""
    home = aligned.session
    at_end = home.turns[-1] if home and home.turns and home.turns[-1].seq == home.last_seq else None
    drafts: list[Draft] = []
    for place in sorted(added):
        before = aligned.stored.get(place - 1)
        follows = before.id if before and (drafts or before is not at_end) else None
        if place - 1 in added:
            follows = added[place - 1].id if added[place].role == "assistant" else None
        drafts.append(replace(added[place], session=session, follows=follows))
    return drafts
