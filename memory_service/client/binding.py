"""Lets one description of an operation be a method of both clients, with exact types on each."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from memory_service.client.calls import Call

P = ParamSpec("P")
T = TypeVar("T")


class Blocking(ABC):
    @abstractmethod
    def _one(self, call: Call[T]) -> T: ...

    @abstractmethod
    def _all(self, call: Call[T]) -> Iterator[T]: ...


class Awaiting(ABC):
    @abstractmethod
    async def _one(self, call: Call[T]) -> T: ...

    @abstractmethod
    def _all(self, call: Call[T]) -> AsyncIterator[T]: ...


class _Described(Generic[P, T]):
    def __init__(self, describe: Callable[Concatenate[Any, P], Call[T]]) -> None:
        self._describe = describe

    def _bind(self, client: object, run: str) -> Any:
        @wraps(self._describe)
        def method(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return getattr(client, run)(self._describe(client, *args, **kwargs))

        return method if client is None else MethodType(method, client)


class operation(_Described[P, T]):
    """One request and its result."""

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: object, owner: type | None = None) -> Any:
        return self._bind(client, "_one")


class listing(_Described[P, T]):
    """A list whose pages are fetched as its items are consumed."""

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, Iterator[T]]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, AsyncIterator[T]]: ...
    def __get__(self, client: object, owner: type | None = None) -> Any:
        return self._bind(client, "_all")
