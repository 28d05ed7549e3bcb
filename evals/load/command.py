"""The `load` command: runs the load test, prints its tables and writes load.json."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Annotated

import typer

from evals.load.run import LoadPlan, ProcessSample, run_load
from evals.load.summary import PhaseSummary
from evals.local import local_service
from evals.machine import machine
from evals.postgres import DatabaseKind, postgres_for
from evals.reports.folder import DEFAULT_FOLDER, make_folder
from memory_service.cli.terminal import tell


def load(
    clients: Annotated[int, typer.Option(min=1, max=900, help="How many at once.")] = 64,
    seconds: Annotated[int, typer.Option(min=2, help="For how long.")] = 600,
    turns: Annotated[int, typer.Option(min=1, help="Turns in each space beforehand.")] = 400,
    surge: Annotated[int, typer.Option(min=1, max=900, help="Clients in the overload.")] = 512,
    database: DatabaseKind = "sqlite",
    out: Annotated[Path, typer.Option(help="The folder for load.json.")] = DEFAULT_FOLDER,
) -> None:
    """Load and overload a service of its own. Exits with 1 on an error or a starved key."""
    make_folder(out)
    plan = LoadPlan(clients, seconds, turns, surge, surge_seconds=min(seconds, 20))
    with postgres_for(database, durable=True) as postgres:
        env = {"MEMORY_DATABASE_URL": postgres.new_database()} if postgres else {}
        with local_service(env=env) as service:
            outcome = run_load(service, plan, tell)
    about = {"database": database, "machine": machine(), "turns": turns}
    (out / "load.json").write_text(json.dumps(about | asdict(outcome), indent=1), "utf-8")

    _show(outcome.steady)
    _markdown(
        f"Meanwhile, on {database} and {about['machine']}",
        [field.name.replace("_", " ").replace("mb", "MB") for field in fields(ProcessSample)],
        ([f"{n:,}" for n in astuple(each)] for each in outcome.samples),
    )
    _show(outcome.surge)
    tenants = outcome.tenants
    _show(tenants.quiet_alone, "A quiet key alone: ")
    _show(tenants.quiet, "The quiet key beside a noisy one: ")
    _show(tenants.noisy, "The noisy key: ")
    print(f"Probes of health and metrics that failed meanwhile: {tenants.failed_probes}.")
    if outcome.steady.errors or outcome.surge.errors or tenants.noisy.errors or tenants.unfair:
        raise typer.Exit(1)


def _show(phase: PhaseSummary, who: str = "") -> None:
    _markdown(
        f"{who}{phase.clients} clients for {phase.seconds:.0f} s",
        ["", "Requests", "A second", "p50 ms", "p95 ms", "p99 ms"],
        ([name, *(f"{n:,}" for n in astuple(times))] for name, times in phase.times.items()),
    )
    statuses = ", ".join(f"{n:,} of {status or 'none'}" for status, n in phase.statuses.items())
    print(f"Statuses: {statuses}. Degraded: {phase.degraded:,}. Errors: {phase.errors:,}.\n")


def _markdown(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"{title}:\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cell.rjust(11) for cell in cells), "|")
    print()
