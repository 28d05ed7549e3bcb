"""The checks that every request passes before a route sees it: load, origin, key and size."""

import asyncio
from dataclasses import dataclass

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_service.domain.errors import (
    InvalidError,
    MemoryServiceError,
    TooLargeError,
    UnavailableError,
)
from memory_service.service.keys import ANYONE, Keys
from memory_service.web import problems
from memory_service.web.loopback import check_local

_PROBES = ("/healthz", "/readyz")
_NEEDS_A_KEY = ("/v1/", "/metrics")
_MOST_IN_FLIGHT = 256
_LARGEST_BODIES_AT_ONCE = 4
_SMALL_BYTES = 64 * 1024  # a body this small is never turned away for want of room
_STALL_SECONDS = 30.0
_SLOWEST_BYTES_A_SECOND = 1000  # or a body that drips would keep its place for ever


@dataclass(eq=False, slots=True)
class _OpenRequest:
    """A request that is being read or answered."""

    size: int = 0  # of the body, so far


class Guard:
    """Middleware that sheds load, authenticates the caller and reads the body within limits.

    The key is checked here, before the body is read, so no route under /v1 can omit it.
    """

    def __init__(self, app: ASGIApp, keys: Keys, max_request_bytes: int) -> None:
        self._app = app
        self._keys = keys
        self._limit = max_request_bytes
        self._open_requests: set[_OpenRequest] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _PROBES:
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        self._open_requests.add(current := _OpenRequest())
        try:
            try:
                await self._admit(request)
                receive = _replaying(await self._read(request, current), receive)
            except MemoryServiceError as error:
                return await problems.respond(request, error)(scope, receive, send)
            await self._app(scope, receive, send)
        finally:
            self._open_requests.remove(current)

    async def _admit(self, request: Request) -> None:
        if len(self._open_requests) > _MOST_IN_FLIGHT:
            raise UnavailableError("The service is overloaded; try again shortly.")
        if self._keys.remote:
            await run_in_threadpool(self._identify, request)
        else:  # it is quicker than the trip to a thread
            self._identify(request)
        # Routing sees the decoded path, in which this would be a separator.
        if b"%2f" in request.scope.get("raw_path", b"").lower():
            raise InvalidError("An id cannot contain '/'.", field="path")

    def _identify(self, request: Request) -> None:
        if request.scope["path"].startswith(_NEEDS_A_KEY):
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            caller = self._keys.authenticate(token.strip() if scheme.lower() == "bearer" else None)
            request.state.caller = caller
            keyless = caller is ANYONE
        else:
            keyless = not self._keys.required()
        if keyless:
            check_local(request.headers)

    async def _read(self, request: Request, current: _OpenRequest) -> bytes:
        """Read the body, refusing one that is too large or too slow.

        A chunked body declares no length, so the bytes are counted as they come.
        """
        self._check_size(int(request.headers.get("content-length", 0)))
        chunks, clock = [], asyncio.get_running_loop().time
        deadline = clock() + _STALL_SECONDS
        try:
            async with asyncio.timeout_at(deadline) as stall:
                async for chunk in request.stream():
                    self._count_bytes(current, len(chunk))
                    chunks.append(chunk)
                    earned = len(chunk) / _SLOWEST_BYTES_A_SECOND
                    stall.reschedule(deadline := min(deadline + earned, clock() + _STALL_SECONDS))
        except TimeoutError:
            raise UnavailableError("The request's body came too slowly; send it again.") from None
        return b"".join(chunks)

    def _count_bytes(self, current: _OpenRequest, size: int) -> None:
        current.size += size
        self._check_size(current.size)
        room = _LARGEST_BODIES_AT_ONCE * self._limit
        if current.size > _SMALL_BYTES and sum(each.size for each in self._open_requests) > room:
            raise UnavailableError("The service is busy with large requests; try again shortly.")

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise TooLargeError(
                f"The request is over the limit of {self._limit:,} bytes. Split it, or raise "
                "MEMORY_MAX_REQUEST_BYTES.",
                field="body",
                limit=self._limit,
            )


def _replaying(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` that first gives the body that was already read."""
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
