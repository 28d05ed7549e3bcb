"""Chat completions with memory, and the models to ask for."""

import asyncio
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

import structlog
from fastapi import APIRouter, Depends, Header, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse

from memory_service.chat_api.request import NO_MEMORY, ChatRequest, schemas_in
from memory_service.chat_api.streaming import Relay
from memory_service.domain.errors import InvalidError, MemoryServiceError
from memory_service.domain.ids import check_id
from memory_service.inference import chat
from memory_service.inference.llm import Llm
from memory_service.metrics import DEGRADED
from memory_service.service.chat.exchanges import Slot
from memory_service.text.unicode import storable
from memory_service.web.dependencies import ReadAccess, UseCases
from memory_service.web.json_requests import JsonRoute
from memory_service.web.problems import OpenAiError

T = TypeVar("T")

log = structlog.get_logger()
router = APIRouter(
    prefix="/v1/spaces/{space}",
    tags=["OpenAI-compatible"],
    route_class=JsonRoute,
    responses={"default": {"model": OpenAiError, "description": "An error."}},
)

_SESSION = "X-Memory-Session"


class NoLlmError(MemoryServiceError):
    """A 404 is what OpenAI gives for a model that is not there, and no SDK retries it."""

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


Model = Annotated[Llm, Depends(_llm)]


@dataclass
class _Memory:
    """Memory's part in one request, of which nothing happens unless `add_to` is called."""

    services: UseCases
    access: ReadAccess
    session: Annotated[
        str | None, Header(alias=_SESSION, description="Unset, the history decides.")
    ] = None
    # OpenAI's SDKs count their own retries here.
    attempt: Annotated[str, Header(alias="X-Stainless-Retry-Count", include_in_schema=False)] = "0"
    _slot: Slot | None = field(default=None, init=False)
    _degraded: tuple[str, ...] = field(default=(), init=False)

    async def add_to(self, fields: dict[str, Any]) -> dict[str, Any]:
        exchange = await run_in_threadpool(
            self.services.chat.begin,
            self.access,
            fields["messages"],
            tools=schemas_in(fields),
            session=None if self.session is None else _session_id(self.session),
            retry=self.attempt != "0",
        )
        self._slot, self._degraded = exchange.slot, exchange.prompt.degraded
        self.session = exchange.session and exchange.session.encode().decode("latin-1")
        return {**fields, "messages": list(exchange.prompt.messages)}

    async def keep(self, answer: Mapping[str, Any]) -> None:
        """An answer that cannot be stored is still passed on, and stored if it is sent back."""
        if self._slot is None:
            return
        try:
            await run_in_threadpool(self.services.chat.finish, self._slot, storable(dict(answer)))
        except MemoryServiceError as error:
            log.warning("an answer was not stored", cause=error.detail)
            DEGRADED.labels("answer_not_stored").inc()
            self._degraded += ("answer_not_stored",)

    def headers(self) -> dict[str, str]:
        headers = {_SESSION: self.session, "X-Memory-Degraded": ",".join(self._degraded)}
        return {name: value.strip(" ") for name, value in headers.items() if value}


@router.post(
    "/chat/completions",
    response_description="OpenAI's chat completion, or with `stream` its chunks.",
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def chat_completions(
    request: Request, body: ChatRequest, llm: Model, memory: Annotated[_Memory, Depends()]
) -> Response:
    """Answer with the configured model and this space's memory, and store the exchange."""
    fields = body.for_llm()
    if not body.model.endswith(NO_MEMORY):
        fields = await memory.add_to(fields)
    response: Response
    try:
        if body.stream:
            chunks = chat.stream(llm, fields)
            first = await _unless_hung_up(request, anext(chunks, None))
            response = Relay(first, chunks, memory.keep)
        else:
            completion = await _unless_hung_up(request, chat.complete(llm, fields))
            for choice in completion["choices"][:1]:
                await memory.keep(choice["message"])
            response = JSONResponse(storable(completion))
    except chat.UpstreamError as error:
        headers = {"Retry-After": error.retry_after} if error.retry_after else None
        response = JSONResponse(storable(error.body), error.status, headers)
    response.headers.update(memory.headers())
    return response


@router.get("/models")
async def list_models(llm: Model) -> dict[str, Any]:
    """The configured model, with memory and without."""
    about = {"object": "model", "created": 0, "owned_by": "memory-service"}
    return {"object": "list", "data": [{"id": llm.model + end, **about} for end in ("", NO_MEMORY)]}


def _session_id(header: str) -> str:
    """A header's bytes arrive as Latin-1."""
    try:
        return check_id(header.encode("latin-1").decode(), _SESSION)
    except UnicodeError:
        raise InvalidError(f"{_SESSION} must be encoded as UTF-8.", field=_SESSION) from None


async def _unless_hung_up(request: Request, answer: Awaitable[T]) -> T:
    """Stop the model when the client stops waiting, so that no unseen answer is stored."""
    answering, hanging_up = asyncio.ensure_future(answer), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((answering, hanging_up), return_when=asyncio.FIRST_COMPLETED)
        if not answering.done():
            raise ClientDisconnect
        return answering.result()
    finally:
        answering.cancel()
        hanging_up.cancel()
