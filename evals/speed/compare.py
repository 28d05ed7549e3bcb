"""The `compare` command: an earlier commit and this checkout, measured side by side.

Both run at once with their own default settings, and take turns at each measurement, since a
shared machine's speed drifts from minute to minute.
"""

import json
import subprocess
import tarfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from evals.cases import BUILT_IN, load
from evals.errors import EvalError
from evals.http_client import ServiceClient
from evals.load.traffic import Traffic
from evals.local import LocalService, local_service
from evals.machine import machine
from evals.reports import terminal
from evals.reports.folder import DEFAULT_FOLDER, make_folder
from evals.speed.measurement import Measurement, Reference
from evals.speed.neighbours import beside_a_neighbour
from evals.speed.workload import Workload, recall_times

_CHECKOUT = Path(__file__).parents[2]
_CLIENTS, _REQUESTS, _ROUNDS = 16, 480, 3
_QUERIES_A_TURN = 30
_LIVE = "live"


def compare(
    commit: Annotated[str, typer.Argument(help="The earlier commit, as git names it.")],
    cases: Annotated[
        Path | None,
        typer.Argument(help="LoCoMo, LongMemEval or JSON Lines. Without it, the built-in set."),
    ] = None,
    size: Annotated[
        float, typer.Option(min=0.01, max=1, help="A share of every count, for a quick trial.")
    ] = 1,
    out: Annotated[Path, typer.Option(help="The folder for compare.json.")] = DEFAULT_FOLDER,
) -> None:
    """Time an earlier commit and this checkout side by side. Run it on an idle machine."""
    work = Workload.of(load(cases or BUILT_IN), size)
    make_folder(out)
    with TemporaryDirectory(prefix="memory-evals-") as earlier:
        unpack(commit, Path(earlier))
        with local_service(source=Path(earlier)) as theirs, local_service() as ours:
            figures = list(side_by_side(work, ours, theirs, commit))
    terminal.show_speed(f"Beside {commit}; {machine()}", figures)
    lines = [asdict(f) | {"ratio": f.ratio, "met": f.met} for f in figures]
    report = {"commit": commit, "machine": machine(), "size": size, "figures": lines}
    (out / "compare.json").write_text(json.dumps(report, indent=1), "utf-8")


def unpack(commit: str, folder: Path) -> None:
    """Write the files of one of the checkout's commits into a folder."""
    archive = folder / "source.tar"
    command = ["git", "archive", "--output", str(archive), "--end-of-options", commit]
    git = subprocess.run(command, cwd=_CHECKOUT, capture_output=True, text=True)
    if git.returncode:
        raise EvalError(f"git cannot give the files of {commit}: {git.stderr.strip()}")
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")


def side_by_side(
    work: Workload, ours: LocalService, theirs: LocalService, commit: str
) -> Iterator[Measurement]:
    """Measure both services, and hold each of our figures against theirs."""
    both = (ours, theirs)
    terminal.tell("Measuring: a lone recall")
    our, their = _lone_recalls(work, both)
    yield Measurement("A lone recall's p50", "ms", our, Reference(commit, their), "at most", 0.85)

    terminal.tell("Measuring: mixed requests")
    rounds = [
        [_mixed(work, service, f"mixed-{number}") for service in both]
        for number in range(work.scaled(_ROUNDS))
    ]
    (our, our_cpu), (their, their_cpu) = (
        map(median, zip(*each, strict=True)) for each in zip(*rounds, strict=True)
    )
    name = f"Mixed requests, {_CLIENTS} clients"
    yield Measurement(name, "a second", our, Reference(commit, their), "at least", 1.8)
    yield Measurement("CPU a request", "ms", our_cpu, Reference(commit, their_cpu), "at most", 1)

    for service, whose in zip(both, ("", f" ({commit})"), strict=True):
        terminal.tell(f"Measuring: recalls beside a busy space{whose}")
        with ServiceClient(service.url) as api:
            yield from beside_a_neighbour(work, api, _LIVE, whose)
        name, limit = f"Memory afterwards{whose}", Reference("limit", 800)
        yield Measurement(name, "MB", service.resident_bytes() / 1e6, limit, "at most", 1)


def _lone_recalls(work: Workload, services: Sequence[LocalService]) -> list[float]:
    """Give each service's median time for a recall."""
    for service in services:
        _fill(work, service, _LIVE)
    queries, times = work.queries(), [list[float]() for _ in services]
    for first in range(0, len(queries), _QUERIES_A_TURN):
        asked = [(_LIVE, query) for query in queries[first : first + _QUERIES_A_TURN]]
        for service, own in zip(services, times, strict=True):
            with ServiceClient(service.url) as api:
                own += recall_times(api, asked)
    return list(map(median, times))


def _mixed(work: Workload, service: LocalService, space: str) -> tuple[float, float]:
    """Give the requests a second until all is indexed, and the milliseconds of CPU for each."""
    _fill(work, service, space)
    sessions = sorted({turn.session for turn in work.conversation})
    traffic = Traffic(service.url, work.corpus, work.questions, [space], sessions)
    began, cpu = time.perf_counter(), service.cpu_seconds()
    answers = traffic.send(_CLIENTS, work.scaled(_REQUESTS // _CLIENTS))
    with ServiceClient(service.url) as api:
        api.await_indexed(space)
    seconds, cpu = time.perf_counter() - began, service.cpu_seconds() - cpu
    if failed := [answer.status for answer in answers if not answer.served]:
        raise EvalError(f"{len(failed)} requests failed, the first with status {failed[0]}.")
    return len(answers) / seconds, 1000 * cpu / len(answers)


def _fill(work: Workload, service: LocalService, space: str) -> None:
    with ServiceClient(service.url) as api:
        api.store(space, work.conversation)
        api.await_indexed(space)
        recall_times(api, ((space, query) for query in work.warm_up()))
