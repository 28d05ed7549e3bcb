"""`python -m evals fit`."""

from pathlib import Path
from typing import Annotated

import typer

from evals.cases import LOGS, History, load
from evals.errors import EvalError
from evals.reports import terminal
from memory_service.cli.terminal import printable
from memory_service.settings import load_settings

# Public sets have few dated, changed or non-English facts, few tasks, and few short sessions.
OWN_CASES = {
    "own cases": Path(__file__).with_name("cases.json"),
    "own constraints": Path(__file__).with_name("constraints.json"),
    **{f"own logs: {path.stem}": path for path in LOGS},
}


def fit(
    cases: Annotated[
        list[Path] | None,
        typer.Argument(help="Case files, used beside the built-in ones."),
    ] = None,
    out: Annotated[Path, typer.Option(help="The file for the weights.")] = Path("weights.json"),
    max_chars: Annotated[
        int, typer.Option(min=1, help="Drop sessions with no evidence from a longer history.")
    ] = 200_000,
) -> None:
    """Fit the ranker's weights, and print how they do on histories that they were not fitted on."""
    from evals.fit import run  # loads the index and the models, which other commands do without
    from evals.fit.corpus import trimmed

    if out.is_dir() or not out.parent.is_dir():
        raise EvalError(f"--out must name a file in a folder that exists, and {out} does not.")
    files = [(path.name.partition(".")[0], path) for path in cases or []] + [*OWN_CASES.items()]
    sources = [[trimmed(history, max_chars) for history in _answerable(path)] for _, path in files]
    names = [name for name, _ in files]
    fitted = run.fit(names, sources, load_settings())
    typer.echo("\n".join(map(printable, fitted.report.splitlines())))
    try:
        out.write_text(fitted.weights.model_dump_json(indent=2) + "\n", "utf-8")
    except OSError as error:
        raise EvalError(f"Cannot write {out}: {error.strerror}.") from None
    terminal.tell(f"Wrote {out}. Point MEMORY_RANKER_WEIGHTS at it.")


def _answerable(path: Path) -> list[History]:
    histories = load(path)
    if not any(question.evidence for history in histories for question in history.questions):
        raise EvalError(f"No question in {path} has evidence, so there is nothing to fit.")
    return histories
