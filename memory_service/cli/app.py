"""Gathers the commands into one program."""

from typing import Annotated

import typer

from memory_service import __version__
from memory_service.cli import admin, finding, hook, import_export, mcp, memories, profile
from memory_service.cli.terminal import show


def _show_version(asked: bool) -> None:
    if asked:
        show(f"memory-service {__version__}")
        raise typer.Exit


def _program(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Long-term memory for any agent. Start with `memory-service serve`."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_program,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for commands in (memories, finding, profile, import_export, mcp, admin):
        commands.register(app)
    app.command("hook", help=hook.SUMMARY)(lambda: None)  # only to list it; `main` runs it
    return app
