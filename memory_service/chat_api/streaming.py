"""Relaying a streamed answer to the client, and assembling it so that it can be stored."""

import json
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from memory_service.inference.chat import UpstreamError

Chunk = dict[str, Any]
StoreAnswer = Callable[[Mapping[str, Any]], Awaitable[object]]


class StreamedAnswer(StreamingResponse):
    """A response that relays the LLM's chunks as server-sent events.

    `store_answer` is given the first choice's message, if that comes to its end.
    """

    media_type = "text/event-stream"

    def __init__(
        self, first: Chunk | None, rest: AsyncGenerator[Chunk, None], store_answer: StoreAnswer
    ) -> None:
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        super().__init__(_events(first, rest, store_answer), headers=headers)
        self._upstream = rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await self._upstream.aclose()


async def _events(
    chunk: Chunk | None, rest: AsyncIterator[Chunk], store_answer: StoreAnswer
) -> AsyncIterator[str]:
    answer = _AnswerAssembler()
    try:
        while chunk is not None:
            for choice in chunk.get("choices", ()):
                choice.setdefault("finish_reason", None)
                if not choice.get("index"):
                    answer.add(choice.get("delta", {}))
                    # Before the client hears of the end: it may hang up then, or ask again.
                    if choice["finish_reason"]:
                        await store_answer(answer.message())
            yield _event(chunk)
            chunk = await anext(rest, None)
    except UpstreamError as error:
        yield _event(error.body)
    else:
        yield "data: [DONE]\n\n"


def _event(body: Chunk) -> str:
    return f"data: {json.dumps(body, separators=(',', ':'))}\n\n"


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
