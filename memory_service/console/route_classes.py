"""Wraps every console handler with the origin check, sign-in, error pages and headers."""

from collections.abc import Callable, Coroutine
from typing import Any
from zoneinfo import ZoneInfo

import structlog
from fastapi import APIRouter, Depends
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from memory_service.console import security
from memory_service.console.links import ROOT, link
from memory_service.console.responses import Responder
from memory_service.domain.errors import InvalidError, MemoryServiceError, UnauthorizedError
from memory_service.service.threads import as_coroutine, on_thread
from memory_service.web.dependencies import CurrentCaller, UseCases
from memory_service.web.problems import invalid

log = structlog.get_logger()


class PublicRoute(APIRoute):
    """A route that needs no key.

    Refuses other sites' forms, shows an error as a page, and sets the policy headers.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, as_coroutine(endpoint), **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_safely(request: Request) -> Response:
            typed = ""
            try:
                if request.method == "POST":
                    security.check_same_origin(request)
                    # The guard has limited the body. Starlette's own limit is below a text's.
                    limit = request.app.state.settings.max_request_bytes
                    form = await request.form(max_files=0, max_part_size=limit)
                    typed = "\n\n".join(map(str, form.getlist("text")))
                await self.admit(request)
                response = await handle(request)
            except Exception as error:
                response = _error_page(request, _as_service_error(error), typed)
            return security.add_security_headers(response)

        return handle_safely

    async def admit(self, request: Request) -> None:
        """Raise if the visitor may not use this route. A public route admits everyone."""


class SignedInRoute(PublicRoute):
    """A route that needs the key in the visitor's cookie, once the service has keys."""

    async def admit(self, request: Request) -> None:
        authenticate = request.app.state.services.keys.authenticate
        request.state.caller = await on_thread(authenticate, security.read_key_cookie(request))


def signed_in_router(prefix: str = "/spaces/{space}") -> APIRouter:
    """Make a router whose pages all need a signed-in visitor."""
    return APIRouter(
        prefix=ROOT + prefix,
        route_class=SignedInRoute,
        dependencies=[Depends(as_coroutine(_read_zone))],
        include_in_schema=False,
    )


def _read_zone(request: Request, caller: CurrentCaller, services: UseCases) -> None:
    """Note the time zone of the space in the path, in which its pages give every time."""
    space = request.path_params.get("space")
    if space and (zone := services.spaces.timezone(caller.reading(space))):
        request.state.zone = ZoneInfo(zone)


def _as_service_error(error: Exception) -> MemoryServiceError:
    if isinstance(error, MemoryServiceError):
        return error
    if isinstance(error, RequestValidationError):
        return invalid(error.errors()[0], skip=1)
    if isinstance(error, HTTPException):
        return InvalidError(f"The form could not be read. {error.detail}")
    log.error("a request failed", exc_info=error)
    request_id = structlog.contextvars.get_contextvars().get("request")
    return MemoryServiceError(f"The service failed. Its log has more under request {request_id}.")


def _error_page(request: Request, error: MemoryServiceError, typed: str) -> Response:
    """Render an error, or the sign-in page if a key is needed.

    `typed` is the text of the form. It is shown again, so that a failure never loses it.
    """
    respond = Responder(request)
    if not isinstance(error, UnauthorizedError):
        return respond.page("error", error, typed=typed)
    then = respond.address if request.method == "GET" else link()
    refused = bool(security.read_key_cookie(request))
    return respond.page("sign_in", error, then=then, refused=refused, typed=typed)
