"""Pages that list the spaces and give an overview of one."""

from starlette.responses import Response

from memory_service.console.forms import PAGE_SIZE, Cursor
from memory_service.console.links import link
from memory_service.console.responses import Respond, redirect
from memory_service.console.route_classes import signed_in_router
from memory_service.console.sessions import titles_for
from memory_service.domain.filter import Filter
from memory_service.web.dependencies import CurrentCaller, ReadAccess, UseCases

router = signed_in_router("")

_LATEST = 6


@router.get("")
def list_spaces(
    caller: CurrentCaller, services: UseCases, respond: Respond, cursor: Cursor = 0
) -> Response:
    page = services.spaces.page(caller, cursor, PAGE_SIZE)
    statuses = {each.name: services.spaces.status(caller.reading(each.name)) for each in page.items}
    return respond.page("spaces", page=page, cursor=cursor, statuses=statuses)


@router.get("/spaces")
def open_space(caller: CurrentCaller, name: str = "") -> Response:
    return redirect(link("spaces", caller.reading(name).name) if name else link())


@router.get("/spaces/{space}")
def show_space(access: ReadAccess, services: UseCases, respond: Respond) -> Response:
    latest = services.memories.page(access, Filter(), 0, _LATEST, newest=True).items
    status, titles = services.spaces.status(access), titles_for(latest, access, services)
    return respond.page("overview", status=status, latest=latest, titles=titles)
