"""One request and its answer: store what is new, add memory, and then store the answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from memory_service.domain.access import Readable
from memory_service.domain.chat_history import History, SentTurn
from memory_service.domain.errors import InvalidError
from memory_service.domain.memory import Draft
from memory_service.domain.messages import parse_message
from memory_service.metrics import STAGE_SECONDS
from memory_service.prompt.client_messages import read_client_messages
from memory_service.prompt.cost import Message, json_cost, prompt_cost
from memory_service.service.chat.recording import (
    Recorded,
    Slot,
    locate,
    record_answer,
    record_history,
)
from memory_service.service.context import ContextBuilder, Prompt
from memory_service.service.writer import Writer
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
        """Store the request's new turns, and build its prompt. A read-only key stores nothing."""
        self.writer.check_count(len(messages), "messages")
        turns = {
            number: turn
            for number, message in enumerate(messages)
            if (turn := self._turn(message, f"messages.{number}"))
        }
        self._check_budget(messages, tools)
        history = History([sent for _, sent in turns.values()], session, retry)
        with STAGE_SECONDS.labels("history").time():
            recorded = self._record(access, history, [draft for draft, _ in turns.values()])
        ids = {number: recorded.ids.get(place) for place, number in enumerate(turns)}
        prompt = self.context.from_client_messages(
            access,
            messages,
            max_tokens=self.max_tokens,
            tools=tools,
            session=recorded.session,
            ids=[ids.get(number) for number in range(len(messages))],
        )
        return Exchange(prompt=prompt, session=recorded.session, slot=recorded.slot)

    def finish(self, slot: Slot, answer: Message) -> None:
        """Store the answer, unless it is a repeat or what it answers was erased meanwhile."""
        if (turn := self._turn({**answer, "role": "assistant"}, "answer")) is None:
            return
        with self.database.write() as tx:
            if space := self.spaces.by_pk(tx, slot.space, lock=True):
                record_answer(tx, space, slot, turn[0])

    def _turn(self, message: Message, field: str) -> tuple[Draft, SentTurn] | None:
        """Read and redact a message. None if it is empty or a system prompt, which may vary."""
        if message.get("role") == "function":  # what `tool` was called before
            message = {**message, "role": "tool"}
        draft = parse_message(message, session="unplaced", field=field)
        if draft.role in ("system", "developer") or not (draft.text.strip() or draft.parts):
            return None
        redacted, _ = self.writer.intake.admit(draft, f"{field}.")
        return redacted, SentTurn.of(redacted, draft)

    def _check_budget(self, messages: Sequence[Message], tools: object) -> None:
        """Refuse a request that no trimming could fit, before anything of it is stored."""
        talk = read_client_messages(messages, (), self.spaces.clock())
        needed = prompt_cost(talk.system) + (json_cost(tools) if tools else 0)
        needed += talk.current.tokens if talk.current else 0
        if needed > self.max_tokens:
            raise OverBudgetError(
                f"The system prompt, the tools and the last message need {needed:,} tokens, and "
                f"the budget is {self.max_tokens:,}. Shorten them, or raise MEMORY_CONTEXT_TOKENS.",
                field="messages",
            )

    def _record(self, access: Readable, history: History, drafts: Sequence[Draft]) -> Recorded:
        if access.caller.read_only:
            with self.database.read() as tx:
                space = self.spaces.find(tx, access.name)
                return locate(tx, space, history) if space else Recorded(history.session, {})
        with self.database.write() as tx:
            space = self.spaces.find_or_create(tx, access.caller.writing(access.name).name)
            return record_history(tx, space, history, drafts, self.writer)
