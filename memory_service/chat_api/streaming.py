"""Relaying a streamed answer to the client."""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from memory_service.inference.chat import UpstreamError

Chunk = dict[str, Any]


class StreamedAnswer(StreamingResponse):
    """A response that relays the LLM's chunks as server-sent events."""

    media_type = "text/event-stream"

    def __init__(self, first: Chunk | None, rest: AsyncGenerator[Chunk, None]) -> None:
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        super().__init__(_events(first, rest), headers=headers)
        self._upstream = rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await self._upstream.aclose()


async def _events(chunk: Chunk | None, rest: AsyncIterator[Chunk]) -> AsyncIterator[str]:
    try:
        while chunk is not None:
            yield _event(chunk)
            chunk = await anext(rest, None)
    except UpstreamError as error:
        yield _event(error.body)
    else:
        yield "data: [DONE]\n\n"


def _event(body: Chunk) -> str:
    return f"data: {json.dumps(body, separators=(',', ':'))}\n\n"
