"""The `faults` command: runs the fault test and writes faults.json."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from evals.errors import EvalError
from evals.machine import machine
from evals.postgres import DatabaseKind, postgres_for
from evals.reports.folder import DEFAULT_FOLDER, make_folder
from memory_service.cli.terminal import tell


def faults(
    count: Annotated[int, typer.Option(min=1, help="How many faults.")] = 120,
    database: DatabaseKind = "sqlite",
    seed: int = 1,
    out: Annotated[Path, typer.Option(help="The folder for faults.json.")] = DEFAULT_FOLDER,
) -> None:
    """Kill, crash, fill and corrupt a service of its own. Exits with 1 if a promise breaks."""
    from evals.faults.run import run_faults

    if sys.platform != "linux":
        raise EvalError("The fault harness runs only on Linux.")
    make_folder(out)
    with postgres_for(database) as postgres:
        outcome = run_faults(count, seed, postgres, tell)
    about = {"database": database, "seed": seed, "machine": machine()}
    report = json.dumps(about | asdict(outcome), indent=1)
    (out / "faults.json").write_text(report, "utf-8")
    print(report)
    if outcome.violations:
        raise typer.Exit(1)
