"""`Client` and `AsyncClient`, which send calls and retry them.

They differ only in how they wait.
"""

import os
from asyncio import sleep as sleep_async
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing
from copy import copy
from itertools import count
from time import sleep
from typing import Any, Generic, Self, TypeVar

import httpx2

from memory_client import __version__
from memory_client.calls import Call, ExportReader, error_for
from memory_client.decorators import AsyncRunner, SyncRunner
from memory_client.errors import SetupError
from memory_client.ids import check_id
from memory_client.memory_calls import MemoryCalls
from memory_client.results import Json
from memory_client.scratchpad_calls import ScratchpadCalls
from memory_client.space_calls import SpaceCalls
from memory_client.tool_calls import ToolCalls

T = TypeVar("T")
Http = TypeVar("Http", httpx2.Client, httpx2.AsyncClient)


class _BaseClient(MemoryCalls, ScratchpadCalls, ToolCalls, SpaceCalls, Generic[Http]):
    """What both clients share: their settings, their methods and the building of requests."""

    _http_type: type[Http]

    def __init__(
        self,
        space: str,
        *,
        url: str | None = None,
        api_key: str | None = None,
        timeout: float = 90,
        retries: int = 2,
    ) -> None:
        """Make a client for one space.

        `url` and `api_key` default to `MEMORY_URL` and `MEMORY_API_KEY` in the environment.

        `timeout` is in seconds. Its default outlasts the minute for which `wait=True` may wait.
        """
        self.space = check_id(space, "space")
        self._retries = retries
        self._http: Http = self._http_type(
            base_url=_checked_url(url or os.environ.get("MEMORY_URL") or "http://127.0.0.1:8700"),
            headers=_headers(os.environ.get("MEMORY_API_KEY", "") if api_key is None else api_key),
            timeout=httpx2.Timeout(timeout, connect=min(timeout, 5)),
        )

    def for_space(self, space: str) -> Self:
        """Make a client for another space. It shares this one's connections and closes with it."""
        other = copy(self)
        other.space = check_id(space, "space")
        return other

    def _request(self, call: Call[Any]) -> httpx2.Request:
        usual = self._http.timeout
        return self._http.build_request(
            call.method,
            call.path,
            params=call.params,
            headers=call.headers,
            content=call.body,
            timeout=httpx2.Timeout(None, connect=usual.connect) if call.no_timeout else usual,
        )

    def _delay_or_raise(
        self, call: Call[Any], outcome: httpx2.Response | httpx2.RequestError, attempt: int
    ) -> float:
        """Seconds until the next attempt. Raises the failure if there is to be none."""
        seconds = call.retry_delay(outcome, attempt) if attempt < self._retries else None
        if seconds is None:
            raise error_for(outcome)
        return seconds


class Client(_BaseClient[httpx2.Client], SyncRunner):
    """A blocking client for one space of a memory service. Threads may share it."""

    _http_type = httpx2.Client

    def export(self) -> Iterator[Json]:
        """Stream every record of the space. An export that is cut off raises."""
        reader = ExportReader()
        with closing(self._send(self._export(), stream=True)) as response:
            try:
                for chunk in response.iter_bytes():
                    yield from reader.feed(chunk)
            except httpx2.RequestError as error:
                raise error_for(error) from error
        reader.finish()

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, call: Call[T]) -> T:
        return call.result(self._send(call))

    def _paginate(self, call: Call[T]) -> Iterator[T]:
        pending: Call[T] | None = call
        while pending:
            items, pending = pending.page(self._send(pending))
            yield from items

    def _send(self, call: Call[Any], *, stream: bool = False) -> httpx2.Response:
        attempts = count()
        while True:
            try:
                response = self._http.send(self._request(call), stream=stream)
                if response.is_success:
                    return response
                response.read()
                sleep(self._delay_or_raise(call, response, next(attempts)))
            except httpx2.RequestError as error:
                sleep(self._delay_or_raise(call, error, next(attempts)))


class AsyncClient(_BaseClient[httpx2.AsyncClient], AsyncRunner):
    """`Client` for asyncio: await its methods, and read its lists with `async for`."""

    _http_type = httpx2.AsyncClient

    async def export(self) -> AsyncIterator[Json]:
        """Stream every record of the space. An export that is cut off raises."""
        reader = ExportReader()
        async with aclosing(await self._send(self._export(), stream=True)) as response:
            try:
                async for chunk in response.aiter_bytes():
                    for record in reader.feed(chunk):
                        yield record
            except httpx2.RequestError as error:
                raise error_for(error) from error
        reader.finish()

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _run(self, call: Call[T]) -> T:
        return call.result(await self._send(call))

    async def _paginate(self, call: Call[T]) -> AsyncIterator[T]:
        pending: Call[T] | None = call
        while pending:
            items, pending = pending.page(await self._send(pending))
            for item in items:
                yield item

    async def _send(self, call: Call[Any], *, stream: bool = False) -> httpx2.Response:
        attempts = count()
        while True:
            try:
                response = await self._http.send(self._request(call), stream=stream)
                if response.is_success:
                    return response
                await response.aread()
                await sleep_async(self._delay_or_raise(call, response, next(attempts)))
            except httpx2.RequestError as error:
                await sleep_async(self._delay_or_raise(call, error, next(attempts)))


def _checked_url(text: str) -> httpx2.URL:
    problem = SetupError("The service's URL (MEMORY_URL) must look like http://127.0.0.1:8700.")
    try:
        url = httpx2.URL(text.strip())
    except (httpx2.InvalidURL, UnicodeError):
        raise problem from None
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 2**16:
        raise problem
    return url


def _headers(api_key: str) -> dict[str, str]:
    headers = {"User-Agent": f"memory-client/{__version__}", "Content-Type": "application/json"}
    key = api_key.strip()
    if not (key.isascii() and key.isprintable()):
        raise SetupError("The key (MEMORY_API_KEY) may hold only printable ASCII characters.")
    return headers | {"Authorization": f"Bearer {key}"} if key else headers
