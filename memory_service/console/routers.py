"""Lists the console's routers, in the order in which they are matched."""

from memory_service.console import (
    memories,
    profile,
    recall_and_context,
    scratchpad,
    search,
    sessions,
    sign_in,
    space_admin,
    spaces,
)
from memory_service.console.route_classes import signed_in_router
from memory_service.domain.errors import NotFoundError

_fallback = signed_in_router("")


@_fallback.api_route("/{rest:path}", methods=["GET", "POST"])
def no_such_page() -> None:
    raise NotFoundError("The console has no page at this address.")


CONSOLE = (
    sign_in.router,
    spaces.router,
    sessions.router,
    memories.router,
    profile.router,
    scratchpad.router,
    search.router,
    recall_and_context.router,
    space_admin.router,
    _fallback,
)
