"""One request and its answer: store what is new, add memory, and then store the answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from memory_service.domain.access import Readable, Writable
from memory_service.domain.errors import InvalidError
from memory_service.domain.messages import parse_message
from memory_service.domain.space import Space
from memory_service.metrics import STAGE_SECONDS
from memory_service.prompt.client_messages import read_client_messages
from memory_service.prompt.cost import Message, json_cost, prompt_cost
from memory_service.service.chat.alignment import History
from memory_service.service.chat.placing import Placement, Sent, place, withdrawn
from memory_service.service.chat.turns import Turn
from memory_service.service.context import ContextBuilder, Prompt
from memory_service.service.writer import Writer
from memory_service.store import chat_turns, identity, reviews, writes
from memory_service.store.database import Database, Transaction
from memory_service.store.spaces import Spaces


class OverBudgetError(InvalidError):
    """What cannot be trimmed from a prompt is larger than the budget."""

    code = "context_length_exceeded"


@dataclass(frozen=True, slots=True, kw_only=True)
class Slot:
    """Where an answer goes. `question` is the id of the turn that it answers.

    It is `filled` if that turn may have had an answer before, here or in another session.
    """

    space: int
    session: str
    question: str | None
    filled: bool

    def holds(self, answer: chat_turns.Row) -> bool:
        return answer.follows(self.question) if self.question else answer.session == self.session


@dataclass(frozen=True, slots=True, kw_only=True)
class Exchange:
    """Without a `slot`, the answer is not to be stored."""

    prompt: Prompt
    session: str | None
    slot: Slot | None


@dataclass(frozen=True, slots=True)
class Chat:
    database: Database
    spaces: Spaces
    writer: Writer
    context: ContextBuilder
    max_tokens: int

    def begin(
        self,
        access: Readable,
        messages: Sequence[Message],
        *,
        tools: object = None,
        session: str | None = None,
        retry: bool = False,
    ) -> Exchange:
        """The turns are on disk before the model is called. A read-only key stores nothing."""
        turns = self._turns(messages)
        self._check_budget(messages, tools)
        sent = Sent(history=History.of(list(turns.values())), session=session, retry=retry)
        with STAGE_SECONDS.labels("history").time():
            if access.caller.read_only:
                (session, ids), slot = self._locate(access, sent), None
            else:
                session, ids, slot = self._store(access.caller.writing(access.name), sent)
        by_place = {place: ids.get(number) for number, place in enumerate(turns)}
        prompt = self.context.from_client_messages(
            access,
            messages,
            max_tokens=self.max_tokens,
            tools=tools,
            session=session,
            ids=[by_place.get(place) for place in range(len(messages))],
        )
        return Exchange(prompt=prompt, session=session, slot=slot)

    def finish(self, slot: Slot, answer: Message) -> None:
        """Store the answer, unless it is a repeat or what it answers was erased meanwhile."""
        if (turn := self._turn({**answer, "role": "assistant"}, "answer")) is None:
            return
        with self.database.write() as tx:
            space = self.spaces.by_pk(tx, slot.space, lock=True)
            if space is None or (slot.question and identity.erased_ids(tx, space, [slot.question])):
                return
            its = chat_turns.find(tx, space, [turn.key])[turn.key]
            if any(map(slot.holds, its.rows)) or (slot.filled and withdrawn(turn, its.latest)):
                return
            memory_id = chat_turns.id_of(turn.key, its.count + 1)
            metadata = chat_turns.following(slot.question)
            draft = replace(turn.draft, id=memory_id, session=slot.session, metadata=metadata)
            # Past the writer's limit on the backlog, if need be: nobody will send this again.
            writes.add(tx, space, [draft])
            if space.reviewer:  # now rather than with the question, so that one call reads both
                reviews.request(tx, space, [draft])

    def _turns(self, messages: Sequence[Message]) -> dict[int, Turn]:
        self.writer.check_count(len(messages), "messages")
        turns = {n: self._turn(message, f"messages.{n}") for n, message in enumerate(messages)}
        return {place: turn for place, turn in turns.items() if turn}

    def _turn(self, message: Message, field: str) -> Turn | None:
        """None for an empty message, and for a system prompt, which may differ on each request."""
        if message.get("role") == "function":  # what `tool` was called before
            message = {**message, "role": "tool"}
        draft = parse_message(message, session="unplaced", field=field)
        if draft.role in ("system", "developer") or not (draft.text.strip() or draft.parts):
            return None
        return Turn.of(self.writer.intake.admit(draft, f"{field}.")[0])

    def _check_budget(self, messages: Sequence[Message], tools: object) -> None:
        talk = read_client_messages(messages, (), self.spaces.clock())
        needed = prompt_cost(talk.system) + (json_cost(tools) if tools else 0)
        needed += talk.current.tokens if talk.current else 0
        if needed > self.max_tokens:
            raise OverBudgetError(
                f"The system prompt, the tools and the last message need {needed:,} tokens, and "
                f"the budget is {self.max_tokens:,}. Shorten them, or raise MEMORY_CONTEXT_TOKENS.",
                field="messages",
            )

    def _locate(self, access: Readable, sent: Sent) -> tuple[str | None, dict[int, str]]:
        with self.database.read() as tx:
            if (space := self.spaces.find(tx, access.name)) is None:
                return sent.session, {}
            placed = place(tx, space, sent)
        ids = {number: row.id for number, row in placed.stored.items()}
        return placed.session if placed.last_seq else sent.session, ids

    def _store(self, access: Writable, sent: Sent) -> tuple[str, dict[int, str], Slot | None]:
        with self.database.write() as tx:
            space = self.spaces.find_or_create(tx, access.name)
            placed = place(tx, space, sent)
            added = self._add(tx, space, sent.history, placed)
        ids = {number: row.id for number, row in placed.stored.items()} | added
        return placed.session, ids, _slot(space, sent, placed, ids)

    def _add(
        self, tx: Transaction, space: Space, history: History, placed: Placement
    ) -> dict[int, str]:
        turns = [history.turns[number] for number in placed.new]
        counts = {key: its.count for key, its in placed.known.items()}
        ids = chat_turns.free_ids(tx, space, [turn.key for turn in turns], counts)
        drafts = [
            replace(turn.draft, id=memory_id, session=placed.session)
            for turn, memory_id in zip(turns, ids, strict=True)
        ]
        if drafts and not placed.last_seq and (parent := placed.stored.get(placed.new[0] - 1)):
            drafts[0] = replace(drafts[0], metadata=chat_turns.following(parent.id))
        self.writer.add_new(tx, space, drafts)
        return dict(zip(placed.new, ids, strict=True))


def _slot(space: Space, sent: Sent, placed: Placement, ids: Mapping[int, str]) -> Slot | None:
    last = len(sent.history.turns) - 1
    # A new answer to an erased turn could repeat it. But a client that sends one turn at a time
    # may only be saying "go on" again, and will never send the answer back.
    one_at_a_time = placed.last_seq > 0 and not sent.history.past
    if last not in ids and not one_at_a_time:
        return None
    row = placed.stored.get(last)
    unanswered = last in placed.new or (row is not None and row.seq == placed.last_seq)
    filled = placed.replay or not unanswered
    return Slot(space=space.pk, session=placed.session, question=ids.get(last), filled=filled)
