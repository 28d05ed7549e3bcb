"""The `speed` command: runs the chosen benchmarks, prints their table and writes speed.json."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import psutil
import typer

from evals.cases import BUILT_IN, load
from evals.errors import EvalError
from evals.machine import machine
from evals.reports import terminal
from evals.reports.folder import DEFAULT_FOLDER, make_folder
from evals.speed.bulk_import import bulk_import
from evals.speed.conversation import recall_and_ingest, warm_start
from evals.speed.hook import hook
from evals.speed.measurement import Measurement
from evals.speed.scale import scale
from evals.speed.workload import Workload
from memory_service.settings import Settings, load_settings

_ROWS: dict[str, Callable[[Workload, Settings, Path], Iterator[Measurement]]] = {
    "conversation": recall_and_ingest,
    "import": bulk_import,
    "scale": scale,
    "start": warm_start,
    "hook": hook,
}
_IDLE_PERCENT = 25


def speed(
    cases: Annotated[
        Path | None,
        typer.Argument(help="LoCoMo, LongMemEval or JSON Lines. Without it, the built-in set."),
    ] = None,
    rows: Annotated[str, typer.Option(help="Which to run, with commas between.")] = ",".join(_ROWS),
    size: Annotated[float, typer.Option(help="A share of every count, for a quick trial.")] = 1,
    out: Annotated[Path, typer.Option(help="The folder for speed.json.")] = DEFAULT_FOLDER,
) -> None:
    """Time the service over HTTP, beside the plain stack. Run it on an idle machine."""
    chosen = dict.fromkeys(row.strip() for row in rows.split(","))
    if unknown := [row for row in chosen if row not in _ROWS]:
        raise EvalError(f"There is no row {unknown[0]!r}; choose from {', '.join(_ROWS)}.")
    if not 0.01 <= size <= 1:
        raise EvalError("--size must be from 0.01 to 1.")
    settings, work = load_settings(), Workload.of(load(cases or BUILT_IN), size)
    make_folder(out)

    about = {"cases": cases.name if cases else "the built-in set", "machine": machine()}
    figures: list[Measurement] = []
    busy: list[str] = []
    try:
        for row in chosen:
            terminal.tell(f"Measuring: {row}")
            if psutil.cpu_percent(interval=0.5) > _IDLE_PERCENT:
                busy.append(row)
            with TemporaryDirectory(prefix="memory-evals-") as scratch:
                figures += _ROWS[row](work, settings, Path(scratch))
    finally:  # a row that fails does not lose those before it
        if figures:
            terminal.show_speed("; ".join(about.values()), figures)
            if busy:
                # Torch's threads spin, so a busy machine slows the plain stack most of all.
                print(f"Warning: the machine was busy. Do not rely on: {', '.join(busy)}.")
            lines = [asdict(f) | {"ratio": f.ratio, "met": f.met} for f in figures]
            report = json.dumps({**about, "size": size, "busy": busy, "figures": lines}, indent=1)
            (out / "speed.json").write_text(report, "utf-8")
