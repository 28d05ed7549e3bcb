"""Runs `python -m evals`, and reports an expected failure as one line."""

import signal
import sys

import structlog
import typer

from evals.errors import EvalError
from memory_service.cli.terminal import printable
from memory_service.domain.errors import MemoryServiceError

try:
    from evals.defusing import defusing
    from evals.faults.command import faults
    from evals.fit.command import fit
    from evals.heads.command import heads
    from evals.load.command import load
    from evals.profile import profile
    from evals.prompt.command import prompt
    from evals.prompt.preview import preview
    from evals.recall import recall
    from evals.redaction.command import redaction
    from evals.speed.command import speed
    from evals.speed.compare import compare
    from evals.stuffing.command import stuffing
except ModuleNotFoundError as missing:
    if missing.name not in ("psutil", "scipy"):
        raise
    typer.echo(f"Error: The evals need {missing.name}. Run: pip install -e '.[evals]'", err=True)
    sys.exit(2)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _evals() -> None:
    """Measure memory-service."""


app.command()(prompt)
app.command()(preview)
app.command()(recall)
app.command()(speed)
app.command()(compare)
app.command()(stuffing)
app.command()(defusing)
app.command()(profile)
app.command()(redaction)
app.command()(fit)
app.command()(heads)
app.command()(faults)
app.command()(load)


def main() -> None:
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    # Unwinding stops the service and removes the spaces, which the default handler would not.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="python -m evals")
    except (EvalError, MemoryServiceError) as error:
        typer.echo(printable(f"Error: {error}"), err=True)
        sys.exit(2)


if __name__ == "__main__":
    main()
