"""What the commands that talk to a running service share."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from memory_service.client import Client

Space = Annotated[
    str,
    typer.Option("--space", "-s", metavar="NAME", help="Whose memory: a user, agent or project."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def connect(space: str) -> "Client":
    """Unlike the client alone, this also reads `.env`."""
    from memory_service.client import Client
    from memory_service.settings import load_settings

    settings = load_settings()
    key = settings.api_key.get_secret_value() if settings.api_key else ""
    return Client(space, url=settings.url, api_key=key)
