"""The `profile` command."""

from dataclasses import asdict
from typing import Annotated

import typer

from memory_service.cli.connection import JsonOption, SpaceOption, connect
from memory_service.cli.terminal import show, show_json, tell


def register(app: typer.Typer) -> None:
    app.command()(profile)


def profile(
    space: SpaceOption,
    withdraw: Annotated[
        str | None, typer.Option(metavar="ID", help="Withdraw one line for good.")
    ] = None,
    on: Annotated[
        bool | None, typer.Option("--on/--off", help="Turn the profile on or off.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the user's standing preferences, which are in every prompt."""
    with connect(space) as client:
        if withdraw is not None:
            client.withdraw_preference(withdraw)
            tell(f"Withdrew {withdraw}.")
        status = client.status() if on is None else client.configure(profile=on)
        lines = list(client.profile())
    if as_json:
        show_json({"profile": status.profile, "items": [asdict(line) for line in lines]})
        return
    for line in lines:
        said = f"{line.speaker}: {line.text}" if line.speaker else line.text
        show(f"{line.id}  {line.created_at:%Y-%m-%d}  {line.topic:<8}  {said}")
    if not lines:
        tell(f"The profile of {space} is {'empty' if status.profile else 'off'}.")
