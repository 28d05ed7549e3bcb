"""Relaying a streamed answer to the client."""

from collections.abc import AsyncGenerator, AsyncIterator

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from memory_service.chat_api.dialect import Dialect
from memory_service.inference.chat import Json


class StreamedAnswer(StreamingResponse):
    """A response that relays the LLM's chunks as an API's server-sent events."""

    media_type = "text/event-stream"

    def __init__(self, api: Dialect, first: Json | None, rest: AsyncGenerator[Json, None]) -> None:
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        super().__init__(api.events(_chunks(first, rest)), headers=headers)
        self._upstream = rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await self._upstream.aclose()


async def _chunks(chunk: Json | None, rest: AsyncIterator[Json]) -> AsyncIterator[Json]:
    while chunk is not None:
        yield chunk
        chunk = await anext(rest, None)
