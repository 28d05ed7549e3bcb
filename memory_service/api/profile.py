"""Routes that list and withdraw the user's standing preferences."""

from datetime import datetime
from typing import Annotated

from fastapi import Path, Query

from memory_service.api.fields import Listing, Paging, View, listing, make_router
from memory_service.domain.profile import Topic
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess

router = make_router("Profile")


class ProfileLineView(View):
    id: str
    topic: Topic
    text: str
    """The user's own words."""
    speaker: str | None
    """The `name` of the turn that said it."""
    memory: str
    """The id of that turn."""
    created_at: datetime


@router.get("/profile")
def list_profile(
    paging: Annotated[Paging, Query()], access: ReadAccess, services: UseCases
) -> Listing[ProfileLineView]:
    """List the standing preferences that are in force, oldest first."""
    page = services.profile.page(access, *paging.cursor_and_limit)
    return listing(page, ProfileLineView.model_validate)


@router.delete("/profile/{id}", status_code=204)
def withdraw_preference(
    line_id: Annotated[str, Path(alias="id")], access: WriteAccess, services: UseCases
) -> None:
    """Withdraw a preference for good. The turn that said it is kept."""
    services.profile.withdraw(access, line_id)
