"""Routes for spaces and their sessions."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import Field, WithJsonSchema

from memory_service.api.fields import (
    Listing,
    Paging,
    SessionId,
    StrictRequest,
    View,
    example,
    listing,
    make_router,
)
from memory_service.api.waiting import ERASURE_STATUSES, Wait, erasure_response, poll
from memory_service.domain.space import MAX_TITLE_CHARACTERS
from memory_service.service.threads import on_thread
from memory_service.web.dependencies import CurrentCaller, ReadAccess, UseCases, WriteAccess

router = make_router("Spaces", "/v1/spaces")


class SpaceView(View):
    id: str


class SessionView(View):
    id: str
    title: str | None
    messages: int
    first_at: datetime
    last_at: datetime


class SessionsQuery(Paging):
    # Longer than other lists' cursors, since it may hold a time as well.
    cursor: (
        Annotated[str, Field(pattern=r"^[0-9]{1,38}$"), WithJsonSchema({"type": "string"})] | None
    ) = None
    """The `next` of the previous page."""
    order: Literal["oldest", "recent"] = "oldest"
    """In the order begun, or with the latest `last_at` first."""


class SessionSettings(StrictRequest):
    model_config = example({"title": "A weekend in Braga"})

    title: str | None = Field(max_length=MAX_TITLE_CHARACTERS)
    """Null, or a blank one, removes the title."""


class StatusView(View):
    memories: int
    sessions: int
    pending: int
    """Memories that are waiting to be indexed."""
    failed: int
    """Jobs that were given up. Their memories are kept."""
    errors: list[str]
    """Why jobs are failing, or have failed."""
    retention_days: float | None
    """The period in force: the space's own, or else the installation's."""
    reviewer: bool
    profile: bool
    timezone: str | None


class SpaceSettings(StrictRequest):
    model_config = example({"retention_days": 3650})

    retention_days: float | None = Field(None, gt=0, le=36_500, strict=True)
    """Erase memories this long after their `created_at`. Null goes back to the default."""
    reviewer: bool = Field(False, strict=True)
    """Have the LLM keep the scratchpad and keyed notes current from new turns."""
    profile: bool = Field(True, strict=True)
    """Put the user's standing preferences in every prompt."""
    timezone: str | None = Field(None, examples=["Europe/Lisbon"])
    """An IANA name. It dates what came without a UTC offset. Null goes back to UTC."""


class ReviewQueued(View):
    sessions: int
    """How many have turns that the reviewer will now read."""


class Retried(View):
    retried: int


@router.get("")
def list_spaces(
    paging: Annotated[Paging, Query()], caller: CurrentCaller, services: UseCases
) -> Listing[SpaceView]:
    """List the spaces that the key may read."""
    return listing(
        services.spaces.page(caller, *paging.cursor_and_limit), lambda s: SpaceView(id=s.name)
    )


@router.get("/{space}")
def get_status(access: ReadAccess, services: UseCases) -> StatusView:
    """Get a space's counts, failing jobs and settings."""
    return StatusView.model_validate(services.spaces.status(access))


@router.patch("/{space}")
def configure_space(body: SpaceSettings, access: WriteAccess, services: UseCases) -> StatusView:
    """Change the settings that are given, and leave the others."""
    services.spaces.configure(access, body.model_dump(exclude_unset=True))
    return get_status(access, services)


@router.post("/{space}/retry")
def retry_failed_jobs(access: WriteAccess, services: UseCases) -> Retried:
    """Queue the jobs that were given up again."""
    return Retried(retried=services.spaces.retry(access))


@router.post("/{space}/review", status_code=202)
def review_history(access: WriteAccess, services: UseCases) -> ReviewQueued:
    """Have the reviewer read the history from before it was turned on, and imported turns."""
    return ReviewQueued(sessions=services.spaces.review(access))


@router.get("/{space}/sessions")
def list_sessions(
    options: Annotated[SessionsQuery, Query()], access: ReadAccess, services: UseCases
) -> Listing[SessionView]:
    """List a space's sessions."""
    page = services.sessions.page(access, *options.cursor_and_limit, options.order)
    return listing(page, SessionView.model_validate)


@router.patch(
    "/{space}/sessions/{session}",
    responses={202: {"model": SessionView, "description": "Changed, but `wait` ran out first."}},
)
async def set_title(
    session: SessionId,
    body: SessionSettings,
    options: Wait,
    access: WriteAccess,
    services: UseCases,
    response: Response,
) -> SessionView:
    """Give a session a title. The one that it had is erased."""
    titled, erasure = await on_thread(services.sessions.set_title, access, session, body.title)
    if options.wait and not await poll(lambda: services.eraser.finished(erasure) or None):
        response.status_code = 202
    return SessionView.model_validate(titled)


@router.delete("/{space}/sessions/{session}", **ERASURE_STATUSES)
async def erase_session(
    session: SessionId, options: Wait, access: WriteAccess, services: UseCases
) -> Response:
    """Erase a session's messages, summary and scratchpad, and what was made from them."""
    return await erasure_response(
        services, await on_thread(services.eraser.session, access, session), options
    )


@router.delete("/{space}", **ERASURE_STATUSES)
async def erase_space(options: Wait, access: WriteAccess, services: UseCases) -> Response:
    """Erase everything in the space, its settings and its tombstones included."""
    return await erasure_response(services, await on_thread(services.eraser.space, access), options)
