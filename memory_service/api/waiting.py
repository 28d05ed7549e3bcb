"""`?wait=true`: holding an answer until the worker has caught up, without holding a thread."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Query, Response
from starlette.concurrency import run_in_threadpool

from memory_service.api.fields import Strict
from memory_service.domain.errors import UnavailableError
from memory_service.service.erasure import Erasure
from memory_service.service.services import Services

PATIENCE_SECONDS = 60.0

ERASED: dict[str, Any] = {
    "status_code": 204,
    "response_class": Response,
    "responses": {202: {"description": "Erased for every read, but `wait` ran out first."}},
}


class Waiting(Strict):
    wait: bool = False
    """Answer only once the work behind the request is done, or with 202 after 60 seconds."""


Wait = Annotated[Waiting, Query()]


async def until(outcome: Callable[[], bool | None]) -> bool:
    """Poll until there is an outcome. False if there is none in time."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.005
    while time.monotonic() < deadline:
        await asyncio.sleep(pause)
        try:
            if (result := await run_in_threadpool(outcome)) is not None:
                return result
        except UnavailableError:
            return False  # the request itself has been committed, which is what 202 says
        pause = min(pause * 1.3, 0.5)
    return False


async def erased(services: Services, erasure: Erasure, options: Waiting) -> Response:
    done = not options.wait or await until(lambda: services.eraser.finished(erasure) or None)
    return Response(status_code=204 if done else 202)
