"""Turns a function that returns a `Call` into a method of both clients, exactly typed on each."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from memory_client.calls import Call

P = ParamSpec("P")
T = TypeVar("T")


class SyncRunner(ABC):
    """A client that carries out calls by blocking."""

    @abstractmethod
    def _run(self, call: Call[T]) -> T: ...

    @abstractmethod
    def _paginate(self, call: Call[T]) -> Iterator[T]: ...


class AsyncRunner(ABC):
    """A client that carries out calls with asyncio."""

    @abstractmethod
    async def _run(self, call: Call[T]) -> T: ...

    @abstractmethod
    def _paginate(self, call: Call[T]) -> AsyncIterator[T]: ...


class _CallDescriptor(Generic[P, T]):
    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        self._describe = describe

    def _bind(self, client: object, run: str) -> Any:
        @wraps(self._describe)
        def method(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return getattr(client, run)(self._describe(client, *args, **kwargs))

        return method if client is None else MethodType(method, client)


class operation(_CallDescriptor[P, T]):
    """Decorates a method that sends one request and returns its result."""

    @overload
    def __get__(self, client: SyncRunner, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: AsyncRunner, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: object, owner: type | None = None) -> Any:
        return self._bind(client, "_run")


class listing(_CallDescriptor[P, T]):
    """Decorates a method that yields a list's items, fetching pages as they are needed."""

    @overload
    def __get__(self, client: SyncRunner, owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: AsyncRunner, owner: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, client: object, owner: type | None = None) -> Any:
        return self._bind(client, "_paginate")
