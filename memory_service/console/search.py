"""Pages that search a space for exact text, and forget all that matches.

Every form is a POST, which keeps the words out of the browser's history and the logs.
"""

from hashlib import sha256
from typing import Annotated

from fastapi import Form
from starlette.responses import Response

from memory_service.console.forms import PAGE_SIZE, LineField, not_blank
from memory_service.console.responses import Respond, Responder
from memory_service.console.route_classes import signed_in_router
from memory_service.console.sessions import titles_for
from memory_service.domain.access import Readable
from memory_service.domain.errors import InvalidError, MemoryServiceError, StaleError
from memory_service.domain.filter import Filter
from memory_service.service.forgetting import Forgotten
from memory_service.service.services import Services
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess

router = signed_in_router()

_Words = Annotated[str, Form(max_length=1000)]


@router.get("/search")
def show_search_form(access: ReadAccess, respond: Respond) -> Response:
    return respond.page("search", query="")


@router.post("/search")
def search(
    access: ReadAccess,
    services: UseCases,
    respond: Respond,
    query: _Words = "",
    cursor: Annotated[int, Form(ge=0, lt=2**63)] = 0,
) -> Response:
    try:
        not_blank(query, "search")
    except InvalidError as error:
        return respond.page("search", error, query=query)
    return _results(access, services, respond, query, cursor=cursor)


@router.post("/forget")
def forget_matches(
    access: WriteAccess,
    services: UseCases,
    respond: Respond,
    query: _Words = "",
    seen: LineField = "",
    confirmed: Annotated[bool, Form()] = False,
) -> Response:
    """Ask first, and then erase the matches, provided that they are the ones that were `seen`."""
    only = Filter(text=not_blank(query, "search"))
    matches = services.forgetting.preview(access, only)
    if not matches.ids:  # as after a double click
        return _results(access, services, respond, query)
    if seen != _digest(matches):
        changed = StaleError("Nothing was erased, because the matches have changed. Look again.")
        return _results(access, services, respond, query, changed)
    if not confirmed:
        return respond.page("confirm/forget", query=query, seen=seen, matches=matches)
    forgotten = services.forgetting.forget(access, only, matches.ids)
    return _results(access, services, respond, query, forgotten=len(forgotten.ids))


def _results(
    access: Readable,
    services: Services,
    respond: Responder,
    query: str,
    error: MemoryServiceError | None = None,
    *,
    cursor: int = 0,
    forgotten: int = 0,
) -> Response:
    only = Filter(text=query)
    matches = services.forgetting.preview(access, only)
    page = services.memories.page(access, only, cursor, PAGE_SIZE, newest=True)
    return respond.page(
        "search",
        error,
        query=query,
        matches=matches,
        seen=_digest(matches),
        page=page,
        cursor=cursor,
        forgotten=forgotten,
        titles=titles_for(page.items, access, services),
    )


def _digest(matches: Forgotten) -> str:
    return sha256("/".join(matches.ids).encode()).hexdigest()
