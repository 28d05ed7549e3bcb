"""The one place where errors become HTTP: RFC 9457 problem details, or a chat API's own errors."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, Literal

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from memory_service.domain.errors import (
    InvalidError,
    MemoryServiceError,
    TemporaryError,
    UnauthorizedError,
)
from memory_service.text.unicode import storable

MEDIA_TYPE = "application/problem+json"

_CHAT_ROUTE = re.compile(
    r"/v1/spaces/(?:.+/chat/completions|[^/]+/(?:models|responses(?:/.*)?|v1/.*))", re.DOTALL
)
_MESSAGES_ROUTE = re.compile(r"/v1/spaces/[^/]+/v1/messages(?:/.*)?", re.DOTALL)
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_ANTHROPIC_TYPES = _OPENAI_TYPES | {
    402: "billing_error",
    404: "not_found_error",
    413: "request_too_large",
    504: "timeout_error",
    529: "overloaded_error",
}
_PLAIN_WORDING = {
    "missing": "is required",
    "extra_forbidden": "is not a known field; remove it, or see /docs for the known ones",
}


class Problem(BaseModel):
    """An error (RFC 9457). One about a limit also carries the numbers."""

    model_config = ConfigDict(extra="allow")

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause, and how to fix it.")
    field: str | None = Field(None, description="The part of the request that is at fault.")


class OpenAiProblem(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class OpenAiError(BaseModel):
    """An error of the OpenAI-compatible routes."""

    error: OpenAiProblem


class AnthropicProblem(BaseModel):
    type: str
    message: str


class AnthropicError(BaseModel):
    """An error of the Messages route."""

    type: Literal["error"]
    error: AnthropicProblem


def respond(request: Request, error: Exception) -> Response:
    """Turn an error into a response, in the shape that the request's route uses."""
    problem, headers = _describe(request, error)
    if _CHAT_ROUTE.fullmatch(request.scope["path"]):
        status = 400 if problem.status == InvalidError.status else problem.status
        about = {"param": problem.field, "code": getattr(error, "code", None)}
        return JSONResponse(chat_error(request, status, problem.detail, about), status, headers)
    body = storable(problem.model_dump(exclude_none=True))
    return JSONResponse(body, problem.status, headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    """Make `respond` the application's handler of errors."""

    async def handle(request: Request, error: Exception) -> Response:
        return respond(request, error)

    for kind in (MemoryServiceError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, handle)


def invalid(failure: Mapping[str, Any], skip: int = 0, place: str = "") -> InvalidError:
    """Turn one of pydantic's failures into our error, without the input, which may be secret.

    `skip` steps are dropped from the start of the field's path, and `place` is put before it.
    """
    field = place + (".".join(str(step)[:100] for step in failure["loc"][skip:]) or "body")
    if plainly := _PLAIN_WORDING.get(failure["type"]):
        return InvalidError(f"{field} {plainly}.", field=field)
    return InvalidError(f"{field}: {failure['msg'].removeprefix('Value error, ')}.", field=field)


def chat_error(
    request: Request, status: int, message: str, about: Mapping[str, str | None]
) -> dict[str, Any]:
    """Write an error as the caller's SDK expects it. `about` has OpenAI's other fields."""
    if _MESSAGES_ROUTE.fullmatch(request.scope["path"]) or "anthropic-version" in request.headers:
        return anthropic_error(status, message)
    return openai_error(status, message, **about)


def openai_error(status: int, message: str, **about: str | None) -> dict[str, Any]:
    kind = _OPENAI_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    error = {"message": message, "type": kind, "param": None, "code": None, **about}
    return {"error": storable(error)}


def anthropic_error(status: int, message: str) -> dict[str, Any]:
    kind = _ANTHROPIC_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    return {"type": "error", "error": {"type": kind, "message": storable(message)}}


def _describe(request: Request, error: Exception) -> tuple[Problem, Mapping[str, str] | None]:
    if isinstance(error, HTTPException):
        title = HTTPStatus(error.status_code).phrase
        unrouted = f"There is no route for this {request.method} request; /docs lists the routes."
        detail = unrouted if error.detail == title else error.detail
        return Problem(title=title, status=error.status_code, detail=detail), error.headers
    if isinstance(error, RequestValidationError):
        error = invalid(error.errors()[0], skip=1)
    if not isinstance(error, MemoryServiceError):
        error = MemoryServiceError("The service failed. Its log has more under the X-Request-Id.")
    headers = {}
    if isinstance(error, TemporaryError):
        headers["Retry-After"] = str(error.retry_after)
    if isinstance(error, UnauthorizedError):
        headers["WWW-Authenticate"] = "Bearer"
    about = {"title": error.title, "status": error.status, "detail": error.detail}
    return Problem.model_validate({**about, "field": error.field, **error.numbers}), headers
