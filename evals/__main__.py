"""`python -m evals`."""

import sys

import typer

from evals.errors import EvalError
from memory_service.domain.errors import MemoryServiceError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _evals() -> None:
    """Measure memory-service."""


def main() -> None:
    try:
        app(prog_name="python -m evals")
    except (EvalError, MemoryServiceError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)


if __name__ == "__main__":
    main()
