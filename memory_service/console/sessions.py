"""Pages that list, find, show, rename and erase sessions."""

from collections.abc import Iterable
from datetime import date, datetime, time, tzinfo
from typing import Annotated

from fastapi import Form, Query
from pydantic import BaseModel, Field
from starlette.responses import Response

from memory_service.console.forms import BLANK_IS_NONE, PAGE_SIZE, Cursor, LineField, Passage
from memory_service.console.responses import Respond
from memory_service.console.route_classes import signed_in_router
from memory_service.domain.access import Readable
from memory_service.domain.errors import InvalidError
from memory_service.domain.memory import Memory
from memory_service.domain.page import Page
from memory_service.domain.space import MAX_TITLE_CHARACTERS, SessionFilter
from memory_service.service.services import Services
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess

router = signed_in_router("/spaces/{space}/sessions")

_Day = Annotated[date, Field(ge=date(1000, 1, 1), le=date(9000, 12, 31))]


class _SessionsForm(BaseModel):
    """What to look for among the sessions. The days are those of the space's zone."""

    words: str = Field("", max_length=500)
    since: Annotated[_Day | None, BLANK_IS_NONE] = None
    until: Annotated[_Day | None, BLANK_IS_NONE] = None
    cursor: int = Field(0, ge=0, lt=10**38)

    def filter(self, zone: tzinfo) -> SessionFilter:
        return SessionFilter(
            words=self.words.strip(),
            since=datetime.combine(self.since, time.min, zone) if self.since else None,
            until=datetime.combine(self.until, time.max, zone) if self.until else None,
        )


def titles_for(memories: Iterable[Memory], access: Readable, services: Services) -> dict[str, str]:
    """Look up the titles of the sessions that these memories are from, for their bylines."""
    return services.sessions.titles(access, {each.session for each in memories if each.session})


@router.get("")
def list_sessions(
    access: ReadAccess,
    services: UseCases,
    respond: Respond,
    cursor: Annotated[int, Query(ge=0, lt=10**38)] = 0,
) -> Response:
    return find_sessions(_SessionsForm(cursor=cursor), access, services, respond)


@router.post("")
def find_sessions(
    form: Annotated[_SessionsForm, Form()], access: ReadAccess, services: UseCases, respond: Respond
) -> Response:
    """List the sessions that match. It is a POST, which keeps the words out of the address."""
    if form.since and form.until and form.since > form.until:
        backwards = InvalidError("The first day is after the last one.")
        return respond.page("sessions", backwards, form=form, page=Page())
    only = form.filter(respond.zone)
    page = services.sessions.page(access, form.cursor, PAGE_SIZE, "recent", only)
    return respond.page("sessions", form=form, page=page)


@router.get("/{session}")
def show_session(
    session: str,
    access: ReadAccess,
    services: UseCases,
    respond: Respond,
    passage: Passage,
    cursor: Cursor = 0,
    newest: bool = False,
    turn: Cursor = 0,
) -> Response:
    """Show a page of a session. `turn` is the `seq` of one to mark, and `passage` a span of it."""
    return respond.page(
        "session",
        session=session,
        about=services.sessions.get(access, session),
        page=services.memories.history(access, session, cursor, PAGE_SIZE, newest=newest),
        cursor=cursor,
        earlier=max(cursor - PAGE_SIZE, 0),
        newest=newest,
        turn=turn,
        passage=passage,
    )


@router.get("/{session}/rename")
def show_title_form(
    session: str, access: WriteAccess, services: UseCases, respond: Respond
) -> Response:
    about = services.sessions.get(access, session)
    return respond.page(
        "rename_session", session=session, about=about, longest=MAX_TITLE_CHARACTERS
    )


@router.post("/{session}/rename")
def rename_session(
    session: str, access: WriteAccess, services: UseCases, respond: Respond, text: LineField = ""
) -> Response:
    services.sessions.set_title(access, session, text)
    return respond.redirect("sessions", session, done="saved")


@router.get("/{session}/erase")
def confirm_erasing_session(
    session: str, access: WriteAccess, services: UseCases, respond: Respond
) -> Response:
    about = services.sessions.get(access, session)
    return respond.page("confirm/session", session=session, about=about)


@router.post("/{session}/erase")
def erase_session(
    session: str, access: WriteAccess, services: UseCases, respond: Respond
) -> Response:
    services.eraser.session(access, session)
    return respond.redirect("sessions", done="erased")
