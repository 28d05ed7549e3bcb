"""The `memory-service` program.

Start at `main`. Each module of commands has a `register` function, and all output goes through
`terminal.py`. Commands import what they need when they run, so that the program starts quickly.
"""

import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from memory_service import __version__
from memory_service.cli import admin, hook, import_export, mcp, memories, profile
from memory_service.cli.terminal import show, tell
from memory_service.domain import errors

_EXIT_CODES: dict[type[Exception], int] = {
    errors.SetupError: 2,
    errors.TemporaryError: 3,
    errors.UnauthorizedError: 4,
    errors.ForbiddenError: 4,
    errors.NotFoundError: 5,
}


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
    for commands in (memories, profile, import_export, mcp, hook, admin):
        commands.register(app)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit. An expected failure is one line on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # stored text fits no narrower encoding
    try:
        build_app()(arguments, prog_name="memory-service")
    except (errors.MemoryServiceError, OSError) as error:
        tell(f"error: {_describe(error)}")
        sys.exit(next((code for kind, code in _EXIT_CODES.items() if isinstance(error, kind)), 1))


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, errors.UnauthorizedError):
        return "The service wants a key that it knows and has not revoked; set MEMORY_API_KEY."
    return str(error)
