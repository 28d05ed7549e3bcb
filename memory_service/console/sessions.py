"""Sessions: listing, reading and erasing them."""

from starlette.responses import Response

from memory_service.console.forms import PAGE_SIZE, Cursor
from memory_service.console.route import pages
from memory_service.console.screen import Showing
from memory_service.domain.ids import check_id
from memory_service.web.dependencies import Reading, Use, Writing

router = pages("/spaces/{space}/sessions")


@router.get("")
def list_sessions(access: Reading, use: Use, screen: Showing, cursor: Cursor = 0) -> Response:
    page = use.overview.sessions(access, cursor, PAGE_SIZE, newest=True)
    return screen.show("sessions", page=page, cursor=cursor)


@router.get("/{session}")
def show_session(
    session: str,
    access: Reading,
    use: Use,
    screen: Showing,
    cursor: Cursor = 0,
    newest: bool = False,
) -> Response:
    page = use.memories.history(access, session, cursor, PAGE_SIZE, newest=newest)
    return screen.show("session", session=session, page=page, cursor=cursor, newest=newest)


@router.get("/{session}/erase")
def confirm_erasing_session(session: str, access: Writing, screen: Showing) -> Response:
    return screen.show("confirm/session", session=check_id(session, "session"))


@router.post("/{session}/erase")
def erase_session(session: str, access: Writing, use: Use, screen: Showing) -> Response:
    use.eraser.session(access, session)
    return screen.go("sessions", done="erased")
