"""Giving each request an id, a log line and a timing, and catching what no route expected."""

import re
import secrets
import time

import structlog
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_service.metrics import REQUEST_SECONDS
from memory_service.web import problems

log = structlog.get_logger()

_USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_ROUTINE = ("/healthz", "/readyz", "/metrics")


class RequestLog:
    """Middleware that logs and times each request.

    It logs a route's template, never the path or the query, which hold users' words.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope)
        given = request.headers.get("x-request-id", "")
        request_id = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)
        began, status = time.perf_counter(), 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["X-Request-Id"] = request_id
            await send(message)

        with structlog.contextvars.bound_contextvars(request=request_id):
            try:
                await self._app(scope, receive, send_marked)
            except ClientDisconnect:
                pass
            except Exception as error:
                log.exception("a request failed")
                # Once the answer has begun, all that can be done is to leave it unfinished.
                if not status:
                    await problems.respond(request, error)(scope, receive, send_marked)
            _record(scope, status, time.perf_counter() - began)


def _record(scope: Scope, status: int, seconds: float) -> None:
    path = getattr(scope.get("route"), "path", None)
    known = path and scope["method"] in (getattr(scope["route"], "methods", None) or ())
    route = f"{scope['method']} {path}" if known else "other"
    REQUEST_SECONDS.labels(route, status).observe(seconds)
    if path not in _ROUTINE:
        log.info("request", route=route, status=status, ms=round(seconds * 1000, 1))
