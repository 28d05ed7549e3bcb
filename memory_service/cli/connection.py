"""Options and the client for commands that talk to a running service."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from memory_client import Client

SpaceOption = Annotated[
    str,
    typer.Option("--space", "-s", metavar="NAME", help="Whose memory: a user, agent or project."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def connect(space: str) -> "Client":
    """Make a client from the settings. Unlike `Client` alone, this also reads `.env`."""
    from memory_client import Client
    from memory_service.settings import load_settings

    settings = load_settings()
    key = settings.api_key.get_secret_value() if settings.api_key else ""
    return Client(space, url=settings.url, api_key=key)
