"""Noticing that the current request's client has gone, so that nothing waits on for it."""

from contextvars import ContextVar

import anyio
from starlette.requests import ClientDisconnect
from starlette.types import Receive

# Set once the body has been read, after which the only message left is the hang-up.
after_the_body: ContextVar[Receive] = ContextVar("after_the_body")


async def pause(seconds: float) -> None:
    """Sleep, but raise `ClientDisconnect` as soon as the client hangs up."""
    with anyio.move_on_after(seconds):
        await after_the_body.get(anyio.sleep_forever)()
        raise ClientDisconnect
