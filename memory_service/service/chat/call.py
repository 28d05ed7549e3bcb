"""A chat request, start to end: store its turns, add memory, ask the model, store the answer."""

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import structlog

from memory_service.domain.access import Readable
from memory_service.domain.errors import InvalidError, MemoryServiceError
from memory_service.inference import chat as model
from memory_service.inference.chat import Json
from memory_service.inference.llm import Llm
from memory_service.metrics import DEGRADED
from memory_service.service.chat.continuing import AnswerName
from memory_service.service.chat.exchanges import Chat
from memory_service.service.chat.recording import Slot
from memory_service.service.threads import on_thread
from memory_service.text.unicode import storable

log = structlog.get_logger()

# These take room in the model's window beside the messages.
_SCHEMAS = ("tools", "functions", "response_format")
_USUAL_ANSWER_TOKENS = 4096


@dataclass(slots=True, kw_only=True)
class ChatCall:
    """One request to the model, in any API. It is async only so that a slow model holds no thread.

    `session` is the one that the client named, and becomes the one that the turns were stored in.
    `retry` is the client's word that it sent this before. `previous` and `continuable` are as for
    `Chat.begin`. The last three fields are set as the call runs: the name of its answer, what went
    wrong so far, and the request's fields that did not reach the model.
    """

    chat: Chat
    llm: Llm
    access: Readable
    session: str | None = None
    retry: bool = False
    with_memory: bool = True
    max_tokens: int | None = None
    previous: AnswerName | None = None
    continuable: bool = False

    answer: AnswerName = field(default_factory=lambda: AnswerName.of(None))
    degraded: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()

    async def run(
        self, fields: Mapping[str, Any], others: Mapping[str, Any], *, stream: bool
    ) -> AsyncGenerator[Json, None]:
        """Yield the model's completion or, with `stream`, its chunks.

        `fields` are those of Chat Completions, and `others` are what else the request had.
        The answer is stored before its end is yielded: the client may hang up then, or ask again.
        """
        fields, slot = await on_thread(self._prepare, fields, others)
        if not stream:
            completion = await model.complete(self.llm, fields)
            await self._store(slot, lambda: completion["choices"][0]["message"])
            yield completion
            return
        first_choice: list[Json] = []
        async with aclosing(model.stream(self.llm, fields)) as chunks:
            async for chunk in chunks:
                for choice in chunk.get("choices", ()):
                    choice.setdefault("finish_reason", None)
                    if slot and not choice.get("index"):
                        first_choice.append(chunk | {"choices": [choice]})
                        if choice["finish_reason"]:
                            await self._store(slot, partial(model.assembled, first_choice))
                yield chunk

    def _prepare(
        self, fields: Mapping[str, Any], others: Mapping[str, Any]
    ) -> tuple[Json, Slot | None]:
        """Store the request's turns. Return what to send to the model, and its answer's slot."""
        given = [name for name, value in others.items() if value is not None]
        passed = {name: others[name] for name in given if model.may_pass(self.llm, name)}
        self.dropped = (
            *(n for n in given if n not in passed),
            *model.unsupported(self.llm, fields),
        )
        answer_tokens = fields.get("max_tokens") or fields.get("max_completion_tokens")
        budget = self.max_tokens or self.chat.max_tokens
        room = self.llm.context_for(budget, answer_tokens or _USUAL_ANSWER_TOKENS)
        fields = {**room, **passed, **fields}
        if not self.with_memory:
            if self.previous:
                raise InvalidError(
                    "previous_response_id needs memory. Choose a model without `:no-memory`.",
                    field="previous_response_id",
                )
            return fields, None
        exchange = self.chat.begin(
            self.access,
            fields["messages"],
            tools=[fields[name] for name in _SCHEMAS if name in fields],
            may_loop="tools" in fields or "functions" in fields,
            session=self.session,
            retry=self.retry,
            max_tokens=self.max_tokens,
            previous=self.previous,
            continuable=self.continuable,
        )
        self.session, self.answer = exchange.session, exchange.answer
        self.degraded = exchange.prompt.degraded
        return fields | {"messages": list(exchange.prompt.messages)}, exchange.slot

    async def _store(self, slot: Slot | None, answer: Callable[[], Json]) -> None:
        """Store the model's answer.

        One that cannot be stored is still passed on, and is stored if the client sends it back.
        """
        if slot is None:
            return
        try:
            await on_thread(lambda: self.chat.finish(slot, storable(answer())))
        except MemoryServiceError as error:
            log.warning("an answer was not stored", cause=error.detail)
            DEGRADED.labels("answer_not_stored").inc()
            self.degraded += ("answer_not_stored",)
