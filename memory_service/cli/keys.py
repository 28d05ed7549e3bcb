"""The `keys` commands. They open the database themselves, beside any running service."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from memory_service.cli.connection import JsonOption
from memory_service.cli.terminal import show, show_json, tell
from memory_service.domain.access import Caller
from memory_service.domain.times import to_iso

if TYPE_CHECKING:
    from memory_service.service.keys import Keys

app = typer.Typer(help="Create, list and revoke keys.", no_args_is_help=True)

_OPERATOR = Caller("command line").administering()


@app.command()
def create(
    spaces: Annotated[
        str, typer.Option(metavar="PATTERN", help="The spaces it may use; * is the only wildcard.")
    ] = "*",
    read_only: Annotated[bool, typer.Option("--read-only", help="It may not write.")] = False,
) -> None:
    """Print a new key. The first one turns auth on for good."""
    with _keys() as keys:
        key, secret = keys.create(_OPERATOR, spaces, read_only)
    tell(f"Created {key.id}. Keep the key: it is not shown again.")
    show(secret)


@app.command("list")
def list_keys(as_json: JsonOption = False) -> None:
    """List the keys, without their secrets."""
    with _keys() as keys:
        everything = keys.page(_OPERATOR, 0, 1_000_000).items
    if as_json:
        show_json([asdict(key) | _times(key.created_at, key.revoked_at) for key in everything])
        return
    if not everything:
        tell("There are no keys. Make one with `memory-service keys create`.")
    for key in everything:
        rights = "revoked" if key.revoked_at else "read-only" if key.read_only else "read-write"
        show(f"{key.id}  {key.created_at:%Y-%m-%d}  {rights:<10}  {key.spaces}")


@app.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="ID", help="From `keys list`.")]) -> None:
    """Revoke a key, with effect from the next request."""
    with _keys() as keys:
        keys.revoke(_OPERATOR, key_id)
    show(f"Revoked {key_id}.")


def _times(created: datetime, revoked: datetime | None) -> dict[str, str | None]:
    return {"created_at": to_iso(created), "revoked_at": to_iso(revoked) if revoked else None}


@contextmanager
def _keys() -> Iterator["Keys"]:
    from memory_service.server.storage import open_database
    from memory_service.service.keys import Keys
    from memory_service.settings import load_settings

    with open_database(load_settings()) as database:
        yield Keys(database)
