"""What every console route does around its handler, so that none can omit it."""

from collections.abc import Callable, Coroutine
from typing import Any

import structlog
from fastapi import APIRouter
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from memory_service.console import browser
from memory_service.console.links import ROOT
from memory_service.console.screen import Screen
from memory_service.domain.errors import InvalidError, MemoryServiceError, UnauthorizedError
from memory_service.web.problems import invalid

log = structlog.get_logger()


class OpenRoute(APIRoute):
    """Refuses other sites' forms, shows an error as a page, and sets the policy headers."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_safely(request: Request) -> Response:
            typed = None
            try:
                if request.method == "POST":
                    browser.check_own_form(request)
                    # The guard has limited the body. Starlette's own limit is below a text's.
                    limit = request.app.state.settings.max_request_bytes
                    typed = (await request.form(max_files=0, max_part_size=limit)).get("text")
                await self.admit(request)
                response = await handle(request)
            except Exception as error:
                response = _failure(request, _ours(error), typed)
            return browser.protect(response)

        return handle_safely

    async def admit(self, request: Request) -> None:
        """Anyone may."""


class SignedInRoute(OpenRoute):
    async def admit(self, request: Request) -> None:
        authenticate = request.app.state.services.keys.authenticate
        request.state.caller = await run_in_threadpool(authenticate, browser.kept_key(request))


def pages(prefix: str = "/spaces/{space}") -> APIRouter:
    return APIRouter(prefix=ROOT + prefix, route_class=SignedInRoute, include_in_schema=False)


def _ours(error: Exception) -> MemoryServiceError:
    if isinstance(error, MemoryServiceError):
        return error
    if isinstance(error, RequestValidationError):
        return invalid(error.errors()[0], skip=1)
    if isinstance(error, HTTPException):
        return InvalidError(f"The form could not be read. {error.detail}")
    log.error("a request failed", exc_info=error)
    request_id = structlog.contextvars.get_contextvars().get("request")
    return MemoryServiceError(f"The service failed. Its log has more under request {request_id}.")


def _failure(request: Request, error: MemoryServiceError, typed: object) -> Response:
    """`typed` is handed back, so that no failure costs a person what they wrote."""
    screen = Screen(request)
    if not isinstance(error, UnauthorizedError):
        return screen.show("error", error, typed=typed)
    then = screen.address if request.method == "GET" else ROOT
    refused = bool(browser.kept_key(request))
    return screen.show("sign_in", error, then=then, refused=refused, typed=typed)
