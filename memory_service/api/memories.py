"""Routes that list, read, edit and erase memories."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from fastapi import Query, Response
from pydantic import Field, model_validator

from memory_service.api.fields import (
    Listing,
    MemoryId,
    Paging,
    SessionId,
    StrictRequest,
    View,
    example,
    listing,
    make_router,
)
from memory_service.api.filters import FilterQuery
from memory_service.api.waiting import ERASURE_STATUSES, Wait, Waiting, erasure_response, poll
from memory_service.domain.memory import Kind, Memory, Origin, Role
from memory_service.domain.messages import as_openai
from memory_service.service import long_texts
from memory_service.service.threads import on_thread
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess

router = make_router("Memories")


class MemoryView(View):
    id: str
    kind: Kind
    session: str | None
    role: Role | None
    name: str | None
    agent: str | None
    key: str | None
    text: str
    created_at: datetime
    """When it was said, in UTC."""
    updated_at: datetime
    """When it was stored, or last edited."""
    origin: Origin
    """The way that it came in."""
    expires_at: datetime | None
    superseded: bool
    """A later note has its key, so it is not recalled."""
    metadata: dict[str, Any]


class TurnView(MemoryView):
    message: dict[str, Any] | None = None
    """With `format=original`: the message as it was sent, or else the turn in OpenAI's shape."""
    more_messages: list[dict[str, Any]] | None = None
    """The rest of a turn for which OpenAI's shape needs several messages."""


class HistoryQuery(Paging):
    format: Literal["text", "original"] = "text"
    """`original` adds `message` to each item."""
    order: Literal["asc", "desc"] = "asc"
    """`desc` gives the newest first."""


class EditedMemory(MemoryView):
    redacted: int = 0


class Edit(StrictRequest):
    model_config = example({"metadata": {"topic": "home"}})

    text: str | None = None
    metadata: dict[str, Any] | None = None
    """Replaces the whole of the metadata."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.text is None and self.metadata is None:
            raise ValueError("give `text`, `metadata` or both")
        return self


class TextQuery(StrictRequest):
    offset: int = Field(0, ge=0, le=2**31)
    """In characters."""
    limit: int = Field(4000, ge=1, le=2**24)
    grep: str | None = Field(None, min_length=1, max_length=1000)
    """Give the lines that hold this string, taken literally, in place of a range."""


class AroundQuery(StrictRequest):
    before: int = Field(3, ge=0, le=100)
    after: int = Field(3, ge=0, le=100)


class Match(View):
    offset: int
    line: int
    text: str


class TextPart(View):
    id: str
    size: int
    """Of the whole text, in characters."""
    offset: int
    text: str
    next: int | None
    """The offset from which to read on."""
    matches: list[Match]
    context: str
    """The same inside the fence, for a model to read."""


@router.get("/memories")
def list_memories(
    options: Annotated[FilterQuery, Query()], access: ReadAccess, services: UseCases
) -> Listing[MemoryView]:
    """List or search memories. A page of long texts may hold fewer than `limit`."""
    only, newest = options.filter(), options.order == "desc"
    page = services.memories.page(access, only, *options.cursor_and_limit, newest=newest)
    return listing(page, MemoryView.model_validate)


@router.get("/sessions/{session}/messages", response_model_exclude_unset=True)
def list_messages(
    session: SessionId,
    options: Annotated[HistoryQuery, Query()],
    access: ReadAccess,
    services: UseCases,
) -> Listing[TurnView]:
    """List a session's messages, in order. A page of long ones may hold fewer than `limit`."""
    newest, originals = options.order == "desc", options.format == "original"
    page = services.memories.history(
        access, session, *options.cursor_and_limit, newest=newest, originals=originals
    )
    return listing(page, _with_message if originals else TurnView.model_validate)


def _with_message(turn: Memory) -> TurnView:
    message, *more = as_openai(turn) if turn.original is None else [dict(turn.original)]
    added = {"message": message, **({"more_messages": more} if more else {})}
    return TurnView.model_validate(turn).model_copy(update=added)


@router.get("/memories/{id}")
def get_memory(memory_id: MemoryId, access: ReadAccess, services: UseCases) -> MemoryView:
    """Get one memory by its id."""
    return MemoryView.model_validate(services.memories.get(access, memory_id))


@router.get("/memories/{id}/around")
def list_around(
    memory_id: MemoryId,
    options: Annotated[AroundQuery, Query()],
    access: ReadAccess,
    services: UseCases,
) -> Listing[MemoryView]:
    """List a turn with those on each side of it in its session, in order. A note comes alone."""
    turns = services.memories.around(access, memory_id, options.before, options.after)
    return Listing(items=[MemoryView.model_validate(turn) for turn in turns], next=None)


@router.get("/memories/{id}/text")
def read_text(
    memory_id: MemoryId,
    options: Annotated[TextQuery, Query()],
    access: ReadAccess,
    services: UseCases,
) -> TextPart:
    """Read part of a long text: a range of it, or the lines that hold a string."""
    memory = services.memories.get(access, memory_id)
    if options.grep is None:
        read = long_texts.read_range(memory, options.offset, options.limit)
    else:
        read = long_texts.grep(memory, options.grep, options.offset, options.limit)
    return TextPart(
        id=memory.id,
        size=len(memory.text),
        offset=options.offset,
        text="\n".join(span.of(memory.text) for span in read.spans),
        next=read.next,
        matches=[
            Match(offset=match.span.start, line=match.line, text=match.span.of(memory.text))
            for match in read.matches
        ],
        context=read.context,
    )


@router.patch(
    "/memories/{id}",
    responses={202: {"model": EditedMemory, "description": "Edited, but `wait` ran out first."}},
)
async def edit_memory(
    memory_id: MemoryId,
    body: Edit,
    options: Wait,
    access: WriteAccess,
    services: UseCases,
    response: Response,
) -> EditedMemory:
    """Change a memory's text or metadata. The old text is erased, with what was made from it."""
    memory, redacted, erasure = await on_thread(
        services.memories.edit, access, memory_id, text=body.text, metadata=body.metadata
    )

    def settled() -> bool | None:
        return (
            services.writer.indexed(access, [memory.id])
            if services.eraser.finished(erasure)
            else None
        )

    if options.wait and not await poll(settled):
        response.status_code = 202
    return EditedMemory.model_validate(memory).model_copy(update={"redacted": redacted})


class _Erasing(Waiting):
    tombstone: bool = True
    """With false, a note can be stored again under its id."""


@router.delete("/memories/{id}", **ERASURE_STATUSES)
async def erase_memory(
    memory_id: MemoryId,
    options: Annotated[_Erasing, Query()],
    access: WriteAccess,
    services: UseCases,
) -> Response:
    """Erase a memory, and what was made from it. Its id cannot be stored again."""
    erasure = await on_thread(
        services.memories.erase, access, memory_id, tombstone=options.tombstone
    )
    return await erasure_response(services, erasure, options)
