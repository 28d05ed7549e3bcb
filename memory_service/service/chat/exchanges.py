"""One request and its answer: store what is new, add memory, and then store the answer."""

from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace

from memory_service.domain.access import Readable
from memory_service.domain.chat_history import History, SentTurn
from memory_service.domain.errors import InvalidError, TooLargeError
from memory_service.domain.ids import new_id
from memory_service.domain.memory import Draft, Memory
from memory_service.domain.messages import parse_message
from memory_service.metrics import STAGE_SECONDS
from memory_service.prompt.budget import untrimmable_tokens
from memory_service.prompt.client_messages import read_client_messages
from memory_service.prompt.cost import Message, json_cost
from memory_service.service.chat.continuing import (
    AnswerName,
    as_messages,
    find_answer,
    joined,
    read_past,
    record_after,
)
from memory_service.service.chat.recording import (
    Recorded,
    Slot,
    locate,
    record_answer,
    record_history,
)
from memory_service.service.context import ContextBuilder, Prompt
from memory_service.service.writer import Writer
from memory_service.store import turn_paths
from memory_service.store.database import Database
from memory_service.store.spaces import Spaces


class OverBudgetError(InvalidError):
    """What cannot be trimmed from a prompt is larger than the budget."""

    code = "context_length_exceeded"


@dataclass(frozen=True, slots=True, kw_only=True)
class Exchange:
    """A request that is ready for the model. Without a `slot`, its answer is not to be stored."""

    prompt: Prompt
    session: str | None
    slot: Slot | None
    answer: AnswerName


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
        may_loop: bool = False,
        session: str | None = None,
        retry: bool = False,
        max_tokens: int | None = None,
        previous: AnswerName | None = None,
        continuable: bool = False,
    ) -> Exchange:
        """Store the request's new turns, and build its prompt. A read-only key stores nothing.

        The messages go on from the answer `previous`, if there is one. If this exchange is
        `continuable` in its turn, its answer gets a name, and its images and files are kept.
        """
        self.writer.check_count(len(messages), "messages")
        turns = {
            number: turn
            for number, message in enumerate(messages)
            if (turn := self._turn(message, f"messages.{number}", keep=continuable))
        }
        self._check_budget(messages, tools, max_tokens)
        past = self._past(access, previous, messages) if previous else ()
        history = History([sent for _, sent in turns.values()], session, retry)
        with STAGE_SECONDS.labels("history").time():
            recorded = self._record(access, history, list(turns.values()), past, continuable)
        ids = {number: recorded.ids.get(place) for place, number in enumerate(turns)}
        placed = [(message, ids.get(number)) for number, message in enumerate(messages)]
        placed = joined(past, placed) if past else placed
        prompt = self.context.from_client_messages(
            access,
            [message for message, _ in placed],
            max_tokens=max_tokens or self.max_tokens,
            tools=tools,
            may_loop=may_loop,
            session=recorded.session,
            is_named=session is not None,
            ids=[memory_id for _, memory_id in placed],
        )
        answer = AnswerName.of(recorded.slot, (previous.length if previous else 0) + len(turns) + 1)
        return Exchange(prompt=prompt, session=recorded.session, slot=recorded.slot, answer=answer)

    def finish(self, slot: Slot, answer: Message) -> None:
        """Store the answer, unless it is a repeat or what it answers was erased meanwhile."""
        answer = {name: answer[name] for name in answer if answer[name] or name == "content"}
        # A provider wants its signed reasoning back with the results of the calls.
        keep = slot.answer is not None and "tool_calls" in answer
        if (turn := self._turn({**answer, "role": "assistant"}, "answer", keep=keep)) is None:
            return
        with self.database.write() as tx:
            if space := self.spaces.by_pk(tx, slot.space, lock=True):
                record_answer(tx, space, slot, turn[0])

    def answers(self, access: Readable, names: Set[AnswerName]) -> dict[AnswerName, Message]:
        """Read the stored answers with these names. Those that were erased are left out."""
        self.writer.check_count(len(names), "input")
        with self.database.read() as tx:
            space = self.spaces.find(tx, access.name)
            found = {name: find_answer(tx, space, name) for name in names} if space else {}
        return {n: as_messages(t)[0] for n, t in found.items() if t and t.role == "assistant"}

    def _turn(self, message: Message, field: str, *, keep: bool) -> tuple[Draft, SentTurn] | None:
        """Read and redact a message. None if it is empty or a system prompt, which may vary.

        With `keep`, one that is more than its text has its original too, if that is not too large.
        """
        if message.get("role") == "function":  # what `tool` was called before
            message = {**message, "role": "tool"}
        draft = parse_message(message, session="unplaced", field=field)
        if draft.role in ("system", "developer") or not (draft.text.strip() or draft.parts):
            return None
        redacted = None
        if keep and (isinstance(message.get("content"), list) or "tool_calls" in message):
            with suppress(TooLargeError):
                redacted, _ = self.writer.intake.admit(replace(draft, original=message), field)
        redacted = redacted or self.writer.intake.admit(draft, f"{field}.")[0]
        return redacted, SentTurn.of(redacted, draft)

    def _check_budget(self, messages: Sequence[Message], tools: object, asked: int | None) -> None:
        """Refuse a request that no trimming could fit, before anything of it is stored."""
        talk, steps = read_client_messages(messages, (), self.spaces.clock())
        if steps:  # a tool loop may shorten the request that began it
            talk = replace(talk, current=None)
        needed = untrimmable_tokens(talk, json_cost(tools) if tools else 0)
        if needed > (budget := asked or self.max_tokens):
            source = "X-Memory-Max-Tokens" if asked else "MEMORY_CONTEXT_TOKENS"
            raise OverBudgetError(
                f"The system prompt, the tools and the last message need {needed:,} tokens, and "
                f"the budget is {budget:,}. Shorten them, or raise {source}.",
                field="messages",
            )

    def _past(
        self, access: Readable, previous: AnswerName, messages: Sequence[Message]
    ) -> tuple[Memory, ...]:
        """Read the conversation up to an answer, and check that the messages can follow it."""
        with self.database.read() as tx:
            past = read_past(tx, self.spaces.find(tx, access.name), previous)
        joined(past, [(message, None) for message in messages])
        return past

    def _record(
        self,
        access: Readable,
        history: History,
        turns: Sequence[tuple[Draft, SentTurn]],
        past: Sequence[Memory],
        continuable: bool,
    ) -> Recorded:
        if access.caller.read_only:
            if past:
                return Recorded(past[-1].session, {})
            with self.database.read() as tx:
                space = self.spaces.find(tx, access.name)
                return locate(tx, space, history) if space else Recorded(history.session, {})
        with self.database.write() as tx:
            space = self.spaces.find_or_create(tx, access.caller.writing(access.name).name)
            if past:
                recorded = record_after(tx, space, past[-1], turns, self.writer)
            else:
                drafts = [draft for draft, _ in turns]
                recorded = record_history(tx, space, history, drafts, self.writer)
            if not (continuable and (slot := recorded.slot)):
                return recorded
            rival = turn_paths.latest_answer(tx, space, slot.question)
            return replace(recorded, slot=replace(slot, answer=new_id(), rival=rival))
