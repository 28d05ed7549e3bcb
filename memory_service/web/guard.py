"""The checks that every request passes before a route sees it: load, origin, key and size."""

import asyncio
import re
from contextlib import ExitStack

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_service.domain.errors import (
    InvalidError,
    MemoryServiceError,
    TooLargeError,
    UnavailableError,
)
from memory_service.service.keys import ANYONE, Keys
from memory_service.service.threads import Threads, current_queue, on_thread
from memory_service.web import problems
from memory_service.web.hang_ups import after_the_body
from memory_service.web.loopback import check_local
from memory_service.web.shares import Shares

_PROBES = ("/healthz", "/readyz")
_METRICS = "/metrics"
_NEEDS_A_KEY = ("/v1/", _METRICS)
_SPACE = re.compile(r"/spaces/([^/]+)")
_WAITS = re.compile(rb"(?:^|&)wait=(?:1|t|true|y|yes|on)(?:&|$)", re.IGNORECASE)
_MOST_IN_FLIGHT = _MOST_WAITING = 256
_LARGEST_BODIES_AT_ONCE = 4
_SMALL_BYTES = 64 * 1024  # a body this small is never turned away for want of room
_STALL_SECONDS = 30.0
_SLOWEST_BYTES_A_SECOND = 1000  # or a body that drips would keep its place for ever


class Guard:
    """Middleware that authenticates the caller, holds it to its share and reads the body.

    The key is checked here, before the body is read, so no route under /v1 can omit it. Health and
    metrics take no place and have threads of their own, so they answer under any load.
    """

    def __init__(self, app: ASGIApp, keys: Keys, max_request_bytes: int) -> None:
        self._app = app
        self._keys = keys
        self._limit = max_request_bytes
        self._in_flight = Shares(_MOST_IN_FLIGHT, "requests in flight")
        self._waiting = Shares(_MOST_WAITING, "requests with wait=true open")
        self._bytes = Shares(_LARGEST_BODIES_AT_ONCE * self._limit, "large requests in flight")
        self._threads = Threads()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        current_queue.set(self._threads.reserved)
        with ExitStack() as held:
            try:
                if scope["path"] not in _PROBES:
                    key = await self._key_of(request)
                    if scope["path"] != _METRICS:
                        receive = await self._admit(request, key, held)
            except MemoryServiceError as error:
                return await problems.respond(request, error)(scope, receive, send)
            return await self._app(scope, receive, send)

    async def _key_of(self, request: Request) -> str:
        """Authenticate the caller, and give its id. Pages outside the API share one."""
        if self._keys.remote:
            await on_thread(self._identify, request)
        else:  # it is quicker than the trip to a thread
            self._identify(request)
        return getattr(request.state, "caller", ANYONE).id

    async def _admit(self, request: Request, key: str, held: ExitStack) -> Receive:
        """Give a request its place and its way to a thread, and read its body."""
        # Routing sees the decoded path, in which this would be a separator.
        if b"%2f" in request.scope.get("raw_path", b"").lower():
            raise InvalidError("An id cannot contain '/'.", field="path")
        places = self._waiting if _WAITS.search(request.scope["query_string"]) else self._in_flight
        places.take(key, 1)
        held.callback(places.give_back, key, 1)
        body = await self._read(request, key, held)
        space = _SPACE.search(request.scope["path"])
        current_queue.set(self._threads.queue_for(key, space[1] if space else ""))
        after_the_body.set(request.receive)
        return _replaying(body, request.receive)

    def _identify(self, request: Request) -> None:
        if request.scope["path"].startswith(_NEEDS_A_KEY):
            caller = self._keys.authenticate(_key_in(request))
            request.state.caller = caller
            keyless = caller is ANYONE
        else:
            keyless = not self._keys.required()
        if keyless:
            check_local(request.headers, request.app.state.settings.cors_origins)

    async def _read(self, request: Request, key: str, held: ExitStack) -> bytes:
        """Read the body, refusing one that is too large or too slow.

        A chunked body declares no length, so the bytes are counted as they come.
        """
        self._check_size(int(request.headers.get("content-length", 0)))
        chunks, taken, clock = [], 0, asyncio.get_running_loop().time
        deadline = clock() + _STALL_SECONDS
        held.callback(lambda: self._bytes.give_back(key, taken))
        try:
            async with asyncio.timeout_at(deadline) as stall:
                async for chunk in request.stream():
                    self._check_size(size := taken + len(chunk))
                    self._bytes.take(key, len(chunk), regardless=size <= _SMALL_BYTES)
                    chunks.append(chunk)
                    taken = size
                    earned = len(chunk) / _SLOWEST_BYTES_A_SECOND
                    stall.reschedule(deadline := min(deadline + earned, clock() + _STALL_SECONDS))
        except TimeoutError:
            raise UnavailableError("The request's body came too slowly; send it again.") from None
        return b"".join(chunks)

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise TooLargeError(
                f"The request is over the limit of {self._limit:,} bytes. Split it, or raise "
                "MEMORY_MAX_REQUEST_BYTES.",
                field="body",
                limit=self._limit,
            )


def _key_in(request: Request) -> str | None:
    """Read the bearer token, or else the header in which Anthropic's SDKs send a key."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else request.headers.get("x-api-key")


def _replaying(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` that first gives the body that was already read."""
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
