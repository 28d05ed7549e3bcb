"""Pages that list, show and erase sessions."""

from starlette.responses import Response

from memory_service.console.forms import PAGE_SIZE, Cursor
from memory_service.console.responses import Respond
from memory_service.console.route_classes import signed_in_router
from memory_service.domain.ids import check_id
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess

router = signed_in_router("/spaces/{space}/sessions")


@router.get("")
def list_sessions(
    access: ReadAccess, services: UseCases, respond: Respond, cursor: Cursor = 0
) -> Response:
    page = services.sessions.page(access, cursor, PAGE_SIZE, "newest")
    return respond.page("sessions", page=page, cursor=cursor)


@router.get("/{session}")
def show_session(
    session: str,
    access: ReadAccess,
    services: UseCases,
    respond: Respond,
    cursor: Cursor = 0,
    newest: bool = False,
) -> Response:
    page = services.memories.history(access, session, cursor, PAGE_SIZE, newest=newest)
    return respond.page("session", session=session, page=page, cursor=cursor, newest=newest)


@router.get("/{session}/erase")
def confirm_erasing_session(session: str, access: WriteAccess, respond: Respond) -> Response:
    return respond.page("confirm/session", session=check_id(session, "session"))


@router.post("/{session}/erase")
def erase_session(
    session: str, access: WriteAccess, services: UseCases, respond: Respond
) -> Response:
    services.eraser.session(access, session)
    return respond.redirect("sessions", done="erased")
