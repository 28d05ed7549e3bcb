"""Routes for chat completions with memory, and for the list of models."""

import asyncio
from collections.abc import Awaitable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Header, Request, Response
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from memory_service.chat_api.request import NO_MEMORY, ChatRequest
from memory_service.chat_api.streaming import StreamedAnswer
from memory_service.domain.errors import InvalidError, MemoryServiceError
from memory_service.domain.ids import check_id
from memory_service.inference.chat import UpstreamError
from memory_service.inference.llm import Llm
from memory_service.service.chat.call import ChatCall
from memory_service.text.unicode import storable
from memory_service.web.dependencies import ReadAccess, UseCases
from memory_service.web.json_requests import JsonRoute
from memory_service.web.problems import OpenAiError

T = TypeVar("T")

router = APIRouter(
    prefix="/v1/spaces/{space}",
    tags=["OpenAI-compatible"],
    route_class=JsonRoute,
    responses={"default": {"model": OpenAiError, "description": "An error."}},
)

_SESSION = "X-Memory-Session"


class NoLlmError(MemoryServiceError):
    """No LLM is configured.

    A 404 is what OpenAI gives for a model that is not there, and no SDK retries it.
    """

    status = 404
    title = "No model is configured"
    code = "model_not_found"


async def _llm(request: Request, _: ReadAccess) -> Llm:
    if (llm := Llm.of(request.app.state.settings)) is None:
        raise NoLlmError(
            "This service has no model to chat with. Set MEMORY_LLM_MODEL to a LiteLLM model, such "
            "as openai/gpt-4o-mini, and restart it.",
            field="model",
        )
    return llm


ConfiguredLlm = Annotated[Llm, Depends(_llm)]


@router.post(
    "/chat/completions",
    response_description="OpenAI's chat completion, or with `stream` its chunks.",
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def chat_completions(
    request: Request,
    body: ChatRequest,
    llm: ConfiguredLlm,
    access: ReadAccess,
    services: UseCases,
    session: Annotated[
        str | None, Header(alias=_SESSION, description="Unset, the history decides.")
    ] = None,
    # OpenAI's SDKs count their own retries here.
    attempt: Annotated[str, Header(alias="X-Stainless-Retry-Count", include_in_schema=False)] = "0",
) -> Response:
    """Answer with the configured model and this space's memory, and store the exchange."""
    call = ChatCall(
        chat=services.chat,
        llm=llm,
        access=access,
        session=None if session is None else _session_id(session),
        retry=attempt != "0",
        with_memory=not body.model.endswith(NO_MEMORY),
    )
    answer = call.run(body.for_llm(), stream=bool(body.stream))
    response: Response
    try:
        first = await _unless_hung_up(request, anext(answer, None))
        response = StreamedAnswer(first, answer) if body.stream else JSONResponse(storable(first))
    except UpstreamError as error:
        headers = {"Retry-After": error.retry_after} if error.retry_after else None
        response = JSONResponse(storable(error.body), error.status, headers)
    response.headers.update(_memory_headers(call))
    return response


@router.get("/models")
async def list_models(llm: ConfiguredLlm) -> dict[str, Any]:
    """List the configured model, with memory and without."""
    about = {"object": "model", "created": 0, "owned_by": "memory-service"}
    return {"object": "list", "data": [{"id": llm.model + end, **about} for end in ("", NO_MEMORY)]}


def _memory_headers(call: ChatCall) -> dict[str, str]:
    session = call.session and call.session.encode().decode("latin-1")
    headers = {_SESSION: session, "X-Memory-Degraded": ",".join(call.degraded)}
    return {name: value.strip(" ") for name, value in headers.items() if value}


def _session_id(header: str) -> str:
    """Read the session's id from its header, whose UTF-8 bytes arrive as Latin-1."""
    try:
        return check_id(header.encode("latin-1").decode(), _SESSION)
    except UnicodeError:
        raise InvalidError(f"{_SESSION} must be encoded as UTF-8.", field=_SESSION) from None


async def _unless_hung_up(request: Request, answer: Awaitable[T]) -> T:
    """Await the answer, but cancel it if the client hangs up, so that it is never stored."""
    answering, hanging_up = asyncio.ensure_future(answer), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((answering, hanging_up), return_when=asyncio.FIRST_COMPLETED)
        if not answering.done():
            raise ClientDisconnect
        return answering.result()
    finally:
        answering.cancel()
        hanging_up.cancel()
