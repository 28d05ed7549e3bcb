"""Routes for chat completions with memory, and for the list of models."""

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
from memory_service.chat_api.streaming import StreamedAnswer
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


@dataclass
class _ChatMemory:
    """Adds memory to one chat request and stores its answer.

    Nothing is read or stored unless `add_to` is called.
    """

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
        """Store the new turns, and return the fields with the built prompt as their messages."""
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

    async def store_answer(self, answer: Mapping[str, Any]) -> None:
        """Store the model's answer.

        One that cannot be stored is still passed on, and is stored if the client sends it back.
        """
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
    request: Request,
    body: ChatRequest,
    llm: ConfiguredLlm,
    memory: Annotated[_ChatMemory, Depends()],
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
            response = StreamedAnswer(first, chunks, memory.store_answer)
        else:
            completion = await _unless_hung_up(request, chat.complete(llm, fields))
            for choice in completion["choices"][:1]:
                await memory.store_answer(choice["message"])
            response = JSONResponse(storable(completion))
    except chat.UpstreamError as error:
        headers = {"Retry-After": error.retry_after} if error.retry_after else None
        response = JSONResponse(storable(error.body), error.status, headers)
    response.headers.update(memory.headers())
    return response


@router.get("/models")
async def list_models(llm: ConfiguredLlm) -> dict[str, Any]:
    """List the configured model, with memory and without."""
    about = {"object": "model", "created": 0, "owned_by": "memory-service"}
    return {"object": "list", "data": [{"id": llm.model + end, **about} for end in ("", NO_MEMORY)]}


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
