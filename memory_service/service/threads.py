"""Running a request's blocking work on a thread, within its key's and its space's share.

A request queues behind those of its own space, then of its own key, and only then for a thread. So
a flood from one tenant waits in a queue of its own, and another's request starts at once.
"""

from asyncio import Semaphore
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial, wraps
from inspect import iscoroutinefunction
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from anyio import CapacityLimiter, to_thread

from memory_service.inference.cpu import cores

P = ParamSpec("P")
T = TypeVar("T")

# More would only queue for the interpreter, ahead of the event loop that has to shed load, and
# for PostgreSQL's connections, where a wait ends in a 503.
_THREADS, _FOR_A_KEY = 12, 6
# Threads beyond the cores spend a tenth of their time handing the interpreter to each other.
FOR_A_SPACE = min(max(cores(), 2), 4)
_RESERVED = 3


@dataclass(frozen=True, slots=True)
class ThreadQueue:
    """The way to a thread: past each of the `shares` in order, and then to one of `threads`."""

    threads: CapacityLimiter | None = None
    shares: Sequence[Semaphore] = ()

    async def run(self, work: Callable[[], T]) -> T:
        async with AsyncExitStack() as held:
            for share in self.shares:
                await held.enter_async_context(share)
            return await to_thread.run_sync(work, limiter=self.threads)


class Threads:
    """One server's threads. `reserved` is for checking keys, health and metrics."""

    def __init__(self) -> None:
        self.reserved = ThreadQueue(CapacityLimiter(_RESERVED))
        self._threads = CapacityLimiter(_THREADS)
        self._keys: defaultdict[str, Semaphore] = defaultdict(partial(Semaphore, _FOR_A_KEY))
        self._spaces: WeakValueDictionary[tuple[str, str], Semaphore] = WeakValueDictionary()

    def queue_for(self, key: str, space: str) -> ThreadQueue:
        in_space = self._spaces.setdefault((key, space), Semaphore(FOR_A_SPACE))
        return ThreadQueue(self._threads, (in_space, self._keys[key]))


current_queue: ContextVar[ThreadQueue] = ContextVar("current_queue")
_OUTSIDE_A_REQUEST = ThreadQueue()


async def on_thread(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a blocking function on a thread, when it is the current request's turn."""
    return await current_queue.get(_OUTSIDE_A_REQUEST).run(partial(work, *args, **kwargs))


def as_coroutine(endpoint: Callable[..., Any]) -> Callable[..., Coroutine[Any, Any, Any]]:
    """Make a blocking endpoint run through `on_thread`, and not on FastAPI's own threads."""
    if iscoroutinefunction(endpoint):
        return endpoint

    @wraps(endpoint)
    async def run(**arguments: Any) -> Any:
        return await on_thread(partial(endpoint, **arguments))

    return run
