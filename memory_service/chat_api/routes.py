"""Routes for the three chat APIs, and for the list of models."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

from fastapi import APIRouter, Depends, Header, Request, Response
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from memory_service.chat_api.completions import ChatRequest, Completions
from memory_service.chat_api.dialect import NO_MEMORY, ApiRequest, Dialect
from memory_service.chat_api.messages import Messages, MessagesRequest
from memory_service.chat_api.responses import Responses, ResponsesRequest
from memory_service.chat_api.streaming import StreamedAnswer
from memory_service.domain.errors import InvalidError, MemoryServiceError
from memory_service.domain.ids import check_id
from memory_service.inference.chat import load
from memory_service.inference.llm import Llm
from memory_service.inference.provider_errors import UpstreamError
from memory_service.service.chat.call import ChatCall
from memory_service.service.threads import on_thread
from memory_service.text.unicode import storable
from memory_service.web.dependencies import ReadAccess, UseCases
from memory_service.web.json_requests import JsonRoute
from memory_service.web.problems import AnthropicError, OpenAiError, chat_error

T = TypeVar("T")

router = APIRouter(
    prefix="/v1/spaces/{space}",
    tags=["Chat APIs"],
    route_class=JsonRoute,
    responses={"default": {"model": OpenAiError, "description": "An error."}},
)

_SESSION = "X-Memory-Session"
_MAY_STREAM: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}
_MOST_NAMED, _LONGEST_NAME = 30, 60


class NoLlmError(MemoryServiceError):
    """No LLM is configured.

    A 404 is what OpenAI gives for a model that is not there, and no SDK retries it.
    """

    status = 404
    title = "No model is configured"
    code = "model_not_found"


def _llm(request: Request, asked: str = "") -> Llm:
    if (llm := Llm.of(request.app.state.settings, asked)) is None:
        raise NoLlmError(
            "This service has no model to chat with. Set MEMORY_LLM_MODEL to a LiteLLM model, as "
            "docs/llm.md describes, and restart it.",
            field="model",
        )
    return llm


async def _new_call(
    request: Request,
    access: ReadAccess,
    services: UseCases,
    session: Annotated[
        str | None, Header(alias=_SESSION, description="Unset, the history decides.")
    ] = None,
    max_tokens: Annotated[
        int | None,
        Header(
            alias="X-Memory-Max-Tokens",
            ge=1,
            le=10_000_000,
            description="The prompt's budget. Unset, it is MEMORY_CONTEXT_TOKENS.",
        ),
    ] = None,
    # The SDKs of OpenAI and Anthropic count their own retries here.
    attempt: Annotated[str, Header(alias="X-Stainless-Retry-Count", include_in_schema=False)] = "0",
) -> ChatCall:
    return ChatCall(
        chat=services.chat,
        llm=_llm(request),
        access=access,
        session=None if session is None else _session_id(session),
        retry=attempt != "0",
        max_tokens=max_tokens,
    )


NewCall = Annotated[ChatCall, Depends(_new_call)]


@router.post("/v1/chat/completions", include_in_schema=False)
@router.post(
    "/chat/completions",
    response_description="OpenAI's chat completion, or with `stream` its chunks.",
    responses=_MAY_STREAM,
)
async def chat_completions(request: Request, body: ChatRequest, call: NewCall) -> Response:
    """Answer with the configured model and this space's memory, and store the exchange."""
    return await _answer(request, body, call, lambda: Completions(body))


@router.post("/v1/responses", include_in_schema=False)
@router.post(
    "/responses",
    response_description="OpenAI's response, or with `stream` its events.",
    responses=_MAY_STREAM,
)
async def create_response(request: Request, body: ResponsesRequest, call: NewCall) -> Response:
    """Do the same as for a chat completion, in OpenAI's Responses API."""
    call.previous, call.continuable = body.previous, body.store is not False
    return await _answer(request, body, call, lambda: Responses(body, call))


@router.post(
    "/v1/messages",
    response_description="Anthropic's message, or with `stream` its events.",
    responses=_MAY_STREAM | {"default": {"model": AnthropicError, "description": "An error."}},
)
async def create_message(request: Request, body: MessagesRequest, call: NewCall) -> Response:
    """Do the same as for a chat completion, in Anthropic's Messages API."""
    return await _answer(request, body, call, lambda: Messages(body, call.llm))


@router.get("/v1/models", include_in_schema=False)
@router.get("/models")
async def list_models(request: Request, _: ReadAccess) -> dict[str, Any]:
    """List the configured models, with memory and without, as both makers' SDKs read them."""
    models = dict.fromkeys((_llm(request).model, *request.app.state.settings.llm_models))
    names = [model + end for model in models for end in ("", NO_MEMORY)]
    about = {"object": "model", "created": 0, "owned_by": "memory-service", "type": "model"}
    about |= {"created_at": "1970-01-01T00:00:00Z", "lifecycle": "active"}
    listed = [{"id": name, "display_name": name, **about} for name in names]
    page = {"has_more": False, "first_id": names[0], "last_id": names[-1]}
    return {"object": "list", "data": listed, **page}


async def _answer(
    request: Request, body: ApiRequest, call: ChatCall, dialect: Callable[[], Dialect]
) -> Response:
    """Translate a request, run it with memory, and answer in its own API's shapes."""
    call.llm = _llm(request, body.model.removesuffix(NO_MEMORY))
    call.with_memory = not body.model.endswith(NO_MEMORY)
    await load()
    response: Response
    try:
        api = await on_thread(dialect)
        fields = await on_thread(api.fields)
        answer = call.run(fields, body.model_extra or {}, stream=bool(body.stream))
        first = await _unless_hung_up(request, anext(answer, None))
        if body.stream:
            response = StreamedAnswer(api, first, answer)
        else:
            response = JSONResponse(storable(api.whole(first or {})))
    except UpstreamError as error:
        headers = {"Retry-After": error.retry_after} if error.retry_after else None
        said = chat_error(request, error.status, error.message, error.about)
        response = JSONResponse(said, error.status, headers)
    response.headers.update(_memory_headers(call))
    return response


def _memory_headers(call: ChatCall) -> dict[str, str]:
    dropped = (quote(name[:_LONGEST_NAME], safe="") for name in call.dropped[:_MOST_NAMED])
    headers = {
        _SESSION: call.session and call.session.encode().decode("latin-1"),
        "X-Memory-Degraded": ",".join(call.degraded),
        "X-Memory-Dropped": ",".join(dropped),
    }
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
