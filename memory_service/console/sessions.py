"""Sessions: listing, reading and erasing them."""

from starlette.responses import Response

from memory_service.console.forms import PAGE_SIZE, Cursor
from memory_service.console.route import pages
from memory_service.console.screen import Showing
from memory_service.domain.ids import check_id
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess

router = pages("/spaces/{space}/sessions")


@router.get("")
def list_sessions(
    access: ReadAccess, services: UseCases, screen: Showing, cursor: Cursor = 0
) -> Response:
    page = services.spaces.sessions(access, cursor, PAGE_SIZE, newest=True)
    return screen.show("sessions", page=page, cursor=cursor)


@router.get("/{session}")
def show_session(
    session: str,
    access: ReadAccess,
    services: UseCases,
    screen: Showing,
    cursor: Cursor = 0,
    newest: bool = False,
) -> Response:
    page = services.memories.history(access, session, cursor, PAGE_SIZE, newest=newest)
    return screen.show("session", session=session, page=page, cursor=cursor, newest=newest)


@router.get("/{session}/erase")
def confirm_erasing_session(session: str, access: WriteAccess, screen: Showing) -> Response:
    return screen.show("confirm/session", session=check_id(session, "session"))


@router.post("/{session}/erase")
def erase_session(
    session: str, access: WriteAccess, services: UseCases, screen: Showing
) -> Response:
    services.eraser.session(access, session)
    return screen.go("sessions", done="erased")
