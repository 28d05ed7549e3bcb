"""Pages that show the profile, withdraw a line of it, and turn it on or off."""

from typing import Annotated

from fastapi import Form
from starlette.responses import Response

from memory_service.console.forms import PAGE_SIZE, Cursor
from memory_service.console.responses import Respond
from memory_service.console.route_classes import signed_in_router
from memory_service.console.sessions import titles_for
from memory_service.domain.errors import NotFoundError
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess

router = signed_in_router("/spaces/{space}/profile")


@router.get("")
def show_profile(
    access: ReadAccess, services: UseCases, respond: Respond, cursor: Cursor = 0
) -> Response:
    page = services.profile.page(access, cursor, PAGE_SIZE)
    turns = {line.memory: services.memories.get(access, line.memory) for line in page.items}
    return respond.page(
        "profile",
        page=page,
        cursor=cursor,
        turns=turns,
        titles=titles_for(turns.values(), access, services),
        is_on=services.spaces.status(access).profile,
    )


@router.post("/switch")
def switch_profile(
    access: WriteAccess, services: UseCases, respond: Respond, on: Annotated[bool, Form()] = False
) -> Response:
    services.spaces.configure(access, {"profile": on})
    return respond.redirect("profile", done="saved")


@router.get("/{line_id}/withdraw")
def confirm_withdrawing_line(
    line_id: str, access: WriteAccess, services: UseCases, respond: Respond
) -> Response:
    return respond.page("confirm/profile_line", line=services.profile.get(access, line_id))


@router.post("/{line_id}/withdraw")
def withdraw_line(
    line_id: str, access: WriteAccess, services: UseCases, respond: Respond
) -> Response:
    try:
        services.profile.withdraw(access, line_id)
    except NotFoundError:  # as after a double click
        return respond.redirect("profile", done="gone")
    return respond.redirect("profile", done="withdrawn")
