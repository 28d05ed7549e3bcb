"""Going on from a stored answer, for a client that names it rather than resend the history."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from memory_service.domain.chat_history import SentTurn
from memory_service.domain.errors import InvalidError, NotFoundError
from memory_service.domain.ids import new_id
from memory_service.domain.memory import Draft, Memory
from memory_service.domain.messages import as_openai
from memory_service.domain.space import Space
from memory_service.prompt.cost import Message
from memory_service.prompt.stored_session import NO_RESULT
from memory_service.service.chat.recording import Recorded, Slot
from memory_service.service.writer import Writer
from memory_service.store import chat_turns, identity, memories, turn_paths
from memory_service.store.database import Transaction

# A message, and the id under which it is stored.
Placed = tuple[Message, str | None]
_NAME = re.compile(r"([0-9a-f]+)_([0-9]{1,9})_(.+)")


class UnknownAnswerError(NotFoundError):
    code = "previous_response_not_found"

    def __init__(self) -> None:
        super().__init__(
            "This space has no response with that id. It was erased, or was never stored: that "
            "needs memory, `store` and a key that may write. Send the whole history instead.",
            field="previous_response_id",
        )


@dataclass(frozen=True, slots=True)
class AnswerName:
    """What a client calls an answer by. A stream gives it out before the answer exists.

    `id` is the one that the answer is to be stored under. If it is not there, being empty, erased
    or a repeat, the turn `otherwise` stands for it: the answer that it repeats, or its question.
    `length` counts the turns of its conversation, whose session may hold earlier ones. An answer
    that was never to be stored has only an `id`.
    """

    id: str
    length: int = 0
    otherwise: str = ""

    @classmethod
    def of(cls, slot: Slot | None, length: int = 0) -> Self:
        if slot is None or slot.answer is None:
            return cls(new_id())
        return cls(slot.answer, length, slot.rival or slot.question)

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _NAME.fullmatch(text)
        return cls(found[1], int(found[2]), found[3]) if found else cls(text)

    def __str__(self) -> str:
        return f"{self.id}_{self.length}_{self.otherwise}" if self.otherwise else self.id


def find_answer(tx: Transaction, space: Space, name: AnswerName) -> Memory | None:
    """Load the turn that a name stands for, with its original."""
    if not name.otherwise:
        return None
    turn = memories.get(tx, space, name.id) or memories.get(tx, space, name.otherwise)
    if turn and turn.role == "assistant" and identity.erased_ids(tx, space, [name.id]):
        # It was stored, so it did not repeat this answer. The two share only their question.
        turn = memories.get(tx, space, turn.follows) if turn.follows else None
    return memories.with_originals(tx, [turn])[0] if turn and turn.kind == "message" else None


def read_past(tx: Transaction, space: Space | None, name: AnswerName) -> tuple[Memory, ...]:
    """Read the conversation up to an answer."""
    turn = find_answer(tx, space, name) if space else None
    place = chat_turns.place_of(tx, space, turn.id) if space and turn else None
    if not (space and place and (past := turn_paths.leading_to(tx, space, place, name.length))):
        raise UnknownAnswerError
    return past


def record_after(
    tx: Transaction,
    space: Space,
    last: Memory,
    turns: Sequence[tuple[Draft, SentTurn]],
    writer: Writer,
) -> Recorded:
    """Store turns after `last`, in its session.

    Those that follow it already, or did until they were erased, are a retry's and are passed over.
    """
    session, ids = str(last.session), dict[int, str]()
    if (place := chat_turns.place_of(tx, space, last.id)) is None:
        raise UnknownAnswerError
    known = 0
    for _, sent in turns:
        if live := turn_paths.latest_saying(tx, space, place, sent.keys):
            place, ids[known] = live, live.id
        elif erased := chat_turns.same_answer(tx, space, place, sent.keys):
            place = replace(erased, session=place.session)
        else:
            break
        known += 1
    before, new = place.id, list[Draft]()
    for number, (draft, _) in enumerate(turns[known:], start=known):
        ids[number] = new_id()
        new.append(replace(draft, id=ids[number], session=session, follows=before, origin="chat"))
        before = ids[number]
    writer.add_new(tx, space, new)
    if turns and len(turns) - 1 not in ids:
        return Recorded(session, ids)  # with no slot, since an answer could repeat erased words
    return Recorded(session, ids, Slot(space=space.pk, session=session, question=before))


def as_messages(turn: Memory) -> Sequence[Message]:
    """Write a stored turn as it was first sent, if that was kept."""
    return [turn.original] if turn.origin == "chat" and turn.original else as_openai(turn)


def joined(past: Sequence[Memory], sent: Sequence[Placed]) -> list[Placed]:
    """Put the stored turns between a request's instructions and the rest of its messages."""
    spoken = (n for n, (m, _) in enumerate(sent) if m["role"] not in ("system", "developer"))
    first = next(spoken, len(sent))
    stored: list[Placed] = [(message, turn.id) for turn in past for message in as_messages(turn)]
    return [*sent[:first], *_paired(stored, sent[first:])]


def _paired(stored: Sequence[Placed], sent: Sequence[Placed]) -> Iterator[Placed]:
    """Mend the calls and results that an erasure has parted, since providers refuse those."""
    waiting: list[str] = []
    for number, (message, memory_id) in enumerate([*stored, *sent]):
        if message["role"] != "tool":
            yield from map(_no_result, waiting)
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
        elif (call_id := message.get("tool_call_id")) in waiting:
            waiting.remove(call_id)
        elif number < len(stored):
            continue
        else:
            raise InvalidError(
                "input has an output whose call_id is not that of a call in the previous response.",
                field="input",
            )
        yield message, memory_id
    yield from map(_no_result, waiting)


def _no_result(call_id: str) -> Placed:
    return {"role": "tool", "tool_call_id": call_id, "content": NO_RESULT}, None
