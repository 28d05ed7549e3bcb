"""Every console route."""

from memory_service.console import (
    entrance,
    memories,
    scratchpad,
    sessions,
    spaces,
    trials,
    upkeep,
)
from memory_service.console.route import pages
from memory_service.domain.errors import NotFoundError

_elsewhere = pages("")


@_elsewhere.api_route("/{rest:path}", methods=["GET", "POST"])
def no_such_page() -> None:
    raise NotFoundError("The console has no page at this address.")


CONSOLE = (
    entrance.router,
    spaces.router,
    sessions.router,
    memories.router,
    scratchpad.router,
    trials.router,
    upkeep.router,
    _elsewhere,
)
