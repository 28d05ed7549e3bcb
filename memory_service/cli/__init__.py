"""The `memory-service` program.

Start at `main`. Each module of commands has a `register` function that `app.py` calls, and all
output goes through `terminal.py`. Commands import what they need when they run, so that the program
starts quickly.
"""

import gc
import io
import sys
from collections.abc import Sequence

from memory_service.cli.terminal import tell
from memory_service.domain import errors

_EXIT_CODES: dict[type[Exception], int] = {
    errors.SetupError: 2,
    errors.TemporaryError: 3,
    errors.UnauthorizedError: 4,
    errors.ForbiddenError: 4,
    errors.NotFoundError: 5,
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit. An expected failure is one line on standard error."""
    gc.set_threshold(10_000)  # imports are quicker, and a request's objects are never walked
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # stored text fits no narrower encoding
    try:
        _run(sys.argv[1:] if arguments is None else list(arguments))
    except (errors.MemoryServiceError, OSError) as error:
        tell(f"error: {_describe(error)}")
        sys.exit(next((code for kind, code in _EXIT_CODES.items() if isinstance(error, kind)), 1))


def _run(arguments: list[str]) -> None:
    if arguments[:1] == ["hook"]:  # which runs before every prompt, and has no time to load Typer
        from memory_service.cli import hook

        hook.run(arguments[1:])
        sys.exit(0)
    from memory_service.cli.app import build_app

    build_app()(arguments, prog_name="memory-service")


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, errors.UnauthorizedError):
        return "The service wants a key that it knows and has not revoked; set MEMORY_API_KEY."
    return str(error)
