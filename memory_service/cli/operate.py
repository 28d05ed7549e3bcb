"""Commands that run and maintain an installation."""

import typer


def register(app: typer.Typer) -> None:
    """Add the commands to `app`."""
