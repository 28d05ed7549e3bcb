"""Routes that store messages and notes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from fastapi import Depends, Header, Request, Response
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    StrictBool,
    model_validator,
)

from memory_service.api.fields import Instant, SessionId, StrictRequest, View, example, make_router
from memory_service.api.waiting import Wait, poll
from memory_service.domain.errors import InvalidError
from memory_service.domain.memory import Draft, NoteKind, Role
from memory_service.domain.messages import message_id, parse_message
from memory_service.service.threads import on_thread
from memory_service.service.writer import Written
from memory_service.web.dependencies import UseCases, WriteAccess

router = make_router("Write")

_CENTURY = 100 * 365 * 86_400


class Message(BaseModel):
    """A message as OpenAI, Anthropic, Gemini, the Vercel AI SDK or LangChain gives it.

    `id`, `created_at` and `metadata` may be added to any of them.
    """

    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)

    role: Literal[Role, "model", "function", "human", "ai"] | None = None
    """Left out only by the items of OpenAI's Responses API, and by LangChain."""
    content: Any = None
    """A string, a list of parts, or null."""
    name: str | None = None
    id: str | list[str] | None = None
    """Unique in the space. Sending the same message again changes nothing.

    A list is the name of a LangChain class, and is not used as an id.
    """
    created_at: Instant | None = None
    metadata: dict[str, Any] | None = None

    _sent: dict[str, Any] = PrivateAttr(default_factory=dict)

    @model_validator(mode="wrap")
    @classmethod
    def _keep_as_sent(cls, sent: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        message = validate(sent)
        message._sent = sent
        return message

    def draft(self, session: str, field: str, keep_original: bool) -> Draft:
        if isinstance(self.id, list) and "lc" not in self._sent:
            raise InvalidError(f"{field}.id must be a string.", field=f"{field}.id")
        return replace(
            parse_message(self._sent, session=session, field=field),
            id=message_id(self._sent),
            created_at=self.created_at,
            metadata=self.metadata or {},
            original=self._sent if keep_original else None,
        )


class _Write(StrictRequest):
    agent: str | None = None
    """Who is writing, for `filter.agent`."""
    ttl_seconds: float | None = Field(None, gt=0, le=_CENTURY, strict=True)
    """Erase it this long after it is received."""


class MessagesBody(_Write):
    model_config = example(
        {"messages": [{"role": "user", "name": "Alex", "content": "I moved to Porto.", "id": "m1"}]}
    )

    messages: list[Message] = Field(min_length=1, fail_fast=True)
    keep_original: StrictBool = False
    """Also keep each message as it was sent, for the history's `format=original`."""

    def drafts(self, session: str) -> list[Draft]:
        return [
            replace(
                message.draft(session, f"messages.{number}", self.keep_original), agent=self.agent
            )
            for number, message in enumerate(self.messages)
        ]


class NoteBody(_Write):
    model_config = example({"text": "Alex lives in Porto.", "key": "home-city"})

    text: str = Field(min_length=1)
    kind: NoteKind = "semantic"
    """A fact, something that happened, or a standing rule."""
    key: str | None = None
    """Among notes with one key, only the latest is recalled. A fact never replaces a rule."""
    id: str | None = None
    created_at: Instant | None = None
    metadata: dict[str, Any] | None = None

    def drafts(self) -> list[Draft]:
        given = {name: value for name, value in self if value is not None and name != "ttl_seconds"}
        return [Draft(**given)]


class MessagesStored(View):
    ids: list[str]
    redacted: int


class NoteStored(View):
    id: str
    redacted: int


@dataclass
class _WriteCall:
    """The dependencies that both write routes need."""

    services: UseCases
    access: WriteAccess
    options: Wait
    response: Response
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None
    origin: Annotated[
        Literal["api", "import"],
        Header(alias="X-Memory-Origin", description="`import` marks what was read from a file."),
    ] = "api"

    async def store(self, body: _Write, drafts: Callable[[], Sequence[Draft]]) -> Written:
        """Store the drafts, wait for their indexing if asked, and set the status and headers."""
        writer, key = self.services.writer, self.idempotency_key
        ttl = timedelta(seconds=body.ttl_seconds) if body.ttl_seconds else None
        written = await on_thread(
            lambda: writer.write(
                self.access, drafts(), ttl=ttl, idempotency_key=key, origin=self.origin
            )
        )
        self.response.headers["X-Memory-Added"] = str(written.added)
        if self.options.wait and await poll(lambda: writer.indexed(self.access, written.ids)):
            self.response.status_code = 201
        return written


def _statuses(model: type[View]) -> dict[str, Any]:
    return {
        "status_code": 202,
        "response_description": "On disk. `X-Memory-Added` counts the memories that were new.",
        "responses": {201: {"model": model, "description": "On disk and fully indexed."}},
    }


async def _check_message_count(request: Request, _: WriteAccess, services: UseCases) -> None:
    """Refuse too many messages before they are validated, which could take seconds."""
    match await request.json():
        case {"messages": list(messages)}:
            services.writer.check_count(len(messages), "messages")


@router.post(
    "/sessions/{session}/messages",
    dependencies=[Depends(_check_message_count)],
    **_statuses(MessagesStored),
)
async def add_messages(
    session: SessionId, body: MessagesBody, call: Annotated[_WriteCall, Depends()]
) -> MessagesStored:
    """Append chat turns to a session: all of them or none."""
    return MessagesStored.model_validate(await call.store(body, lambda: body.drafts(session)))


@router.post("/notes", **_statuses(NoteStored))
async def add_note(body: NoteBody, call: Annotated[_WriteCall, Depends()]) -> NoteStored:
    """Store a fact, an event or a standing rule."""
    written = await call.store(body, body.drafts)
    return NoteStored(id=written.ids[0], redacted=written.redacted)
