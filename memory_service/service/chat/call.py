"""A chat request, start to end: store its turns, add memory, ask the model, store the answer."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any

import structlog

from memory_service.domain.access import Readable
from memory_service.domain.errors import MemoryServiceError
from memory_service.inference import chat as model
from memory_service.inference.llm import Llm
from memory_service.metrics import DEGRADED
from memory_service.service.chat.exchanges import Chat
from memory_service.service.chat.recording import Slot
from memory_service.service.threads import on_thread
from memory_service.text.unicode import storable

log = structlog.get_logger()

# These take room in the model's window beside the messages.
_SCHEMAS = ("tools", "functions", "response_format")


@dataclass(slots=True, kw_only=True)
class ChatCall:
    """One request to the model. It is async only so that a slow model holds no thread.

    `session` is the one that the client named, and becomes the one that the turns were stored in.
    `retry` is the client's word that it sent this before. `degraded` says what went wrong so far.
    """

    chat: Chat
    llm: Llm
    access: Readable
    session: str | None = None
    retry: bool = False
    with_memory: bool = True
    degraded: tuple[str, ...] = ()

    async def run(
        self, fields: Mapping[str, Any], *, stream: bool
    ) -> AsyncGenerator[dict[str, Any], None]:
        """Yield the model's completion or, with `stream`, its chunks. `fields` are OpenAI's.

        The answer is stored before its end is yielded: the client may hang up then, or ask again.
        """
        slot = None
        if self.with_memory:
            tools = [fields[name] for name in _SCHEMAS if name in fields]
            begin = partial(self.chat.begin, tools=tools, session=self.session, retry=self.retry)
            exchange = await on_thread(begin, self.access, fields["messages"])
            slot, self.session = exchange.slot, exchange.session
            self.degraded = exchange.prompt.degraded
            fields = {**fields, "messages": list(exchange.prompt.messages)}
        if not stream:
            completion = await model.complete(self.llm, fields)
            for choice in completion["choices"][:1]:
                await self._store(slot, choice["message"])
            yield completion
            return
        answer = _AnswerAssembler()
        async with aclosing(model.stream(self.llm, fields)) as chunks:
            async for chunk in chunks:
                for choice in chunk.get("choices", ()):
                    choice.setdefault("finish_reason", None)
                    if not choice.get("index"):
                        answer.add(choice.get("delta", {}))
                        if choice["finish_reason"]:
                            await self._store(slot, answer.message())
                yield chunk

    async def _store(self, slot: Slot | None, answer: Mapping[str, Any]) -> None:
        """Store the model's answer.

        One that cannot be stored is still passed on, and is stored if the client sends it back.
        """
        if slot is None:
            return
        try:
            await on_thread(self.chat.finish, slot, storable(dict(answer)))
        except MemoryServiceError as error:
            log.warning("an answer was not stored", cause=error.detail)
            DEGRADED.labels("answer_not_stored").inc()
            self.degraded += ("answer_not_stored",)


class _AnswerAssembler:
    """Assembles an assistant's message from the deltas of a stream."""

    def __init__(self) -> None:
        self._words: dict[str, list[str]] = {"content": [], "refusal": []}
        self._calls: dict[int, dict[str, str]] = defaultdict(lambda: defaultdict(str))

    def add(self, delta: Mapping[str, Any]) -> None:
        for name, pieces in self._words.items():
            pieces.append(delta.get(name) or "")
        legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for piece in delta.get("tool_calls") or legacy:
            call = self._calls[piece.get("index", 0)]
            function = piece.get("function") or piece.get("custom") or {}
            call["id"] = piece.get("id") or call["id"]
            call["name"] = function.get("name") or call["name"]
            call["arguments"] += function.get("arguments") or function.get("input") or ""

    def message(self) -> dict[str, Any]:
        calls = [{"id": call["id"] or None, "function": call} for call in self._calls.values()]
        return {name: "".join(words) for name, words in self._words.items()} | {"tool_calls": calls}
