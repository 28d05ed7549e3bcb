"""`?wait=true`: holding an answer until the worker has caught up, without holding a thread."""

import time
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Query, Response

from memory_service.api.fields import StrictRequest
from memory_service.domain.errors import UnavailableError
from memory_service.service.erasure import Erasure
from memory_service.service.services import Services
from memory_service.service.threads import on_thread
from memory_service.web import hang_ups

PATIENCE_SECONDS = 60.0

ERASURE_STATUSES: dict[str, Any] = {
    "status_code": 204,
    "response_class": Response,
    "responses": {202: {"description": "Erased for every read, but `wait` ran out first."}},
}


class Waiting(StrictRequest):
    wait: bool = False
    """Answer only once the work behind the request is done, or with 202 after 60 seconds."""


Wait = Annotated[Waiting, Query()]


async def poll(outcome: Callable[[], bool | None]) -> bool:
    """Poll `outcome` until it is not None, and return it. Return False if time runs out."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.005
    while time.monotonic() < deadline:
        await hang_ups.pause(pause)
        try:
            if (result := await on_thread(outcome)) is not None:
                return result
        except UnavailableError:
            return False  # the request itself has been committed, which is what 202 says
        pause = min(pause * 1.3, 0.5)
    return False


async def erasure_response(services: Services, erasure: Erasure, options: Waiting) -> Response:
    """Answer an erasure with 204, or with 202 if the caller waited and it did not finish."""
    done = not options.wait or await poll(lambda: services.eraser.finished(erasure) or None)
    return Response(status_code=204 if done else 202)
