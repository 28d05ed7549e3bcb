"""The faults. Each also checks what must hold while it lasts, and then takes its cause away."""

import shutil
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from random import Random

import psutil

from evals.faults.stage import Stage, is_dead, until
from memory_service.server.storage import INDEX_FOLDER

Fault = Callable[[Stage, Random], None]

_NOTE = {"json": {"text": "Is anyone there?", "id": "probe"}}
_BALLAST = {"text": "Is there room?", "key": "room", "metadata": {"ballast": "x" * 15_000}}
_NOTES = "/v1/spaces/probe/notes"


def faults_for(stage: Stage) -> dict[str, Fault]:
    faults: dict[str, Fault] = {
        "kill the service": partial(_restart, signal.SIGKILL),
        "terminate the service": partial(_restart, signal.SIGTERM),
        "kill the index": _kill_index,
        "corrupt the index": _corrupt_index,
        "fill the disk": _fill_disk,
    }
    return faults | {"crash PostgreSQL": _crash_postgres} if stage.postgres else faults


def _restart(number: signal.Signals, stage: Stage, chance: Random) -> None:
    family = stage.processes()
    family[0].send_signal(number)
    until(lambda: all(map(is_dead, family)), f"every process to end after {number.name}")
    if (status := stage.stop()) and number is signal.SIGTERM:
        stage.violations.append(f"unclean: the service exited with {status} after SIGTERM")
    stage.start()


def _kill_index(stage: Stage, chance: Random) -> None:
    for _ in range(chance.randint(1, 4)):
        _kill_children(stage)
        _expect_a_write(stage)


def _corrupt_index(stage: Stage, chance: Random) -> None:
    """Half of the time the index's process is killed too, so that it must load the damage."""
    folder = stage.data_dir / INDEX_FOLDER
    harm = chance.choice([_delete, _truncate, _garble])
    share = chance.choice([0.1, 0.5, 1])
    if chance.random() < 0.2:
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(FileNotFoundError):  # the service has noticed, and is clearing the files away
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        for path in chance.sample(files, round(share * len(files))):
            harm(path)
    if chance.random() < 0.5:
        _kill_children(stage)
    _expect_a_write(stage)


def _fill_disk(stage: Stage, chance: Random) -> None:
    """With SQLite it stays full until a request has been refused, so the fault is known to bite."""
    with stage.disk.full(stage.processes):
        time.sleep(chance.uniform(0.5, 3))
        if not stage.postgres:
            until(lambda: stage.read(_NOTES, json=_BALLAST) is None, "the full disk to be felt")


def _crash_postgres(stage: Stage, chance: Random) -> None:
    assert stage.postgres is not None
    stage.postgres.crash()
    for method, path, request in (("GET", "/readyz", {}), ("POST", _NOTES, _NOTE)):
        began = time.monotonic()
        response = stage.send(method, path, **request)
        stage.outage_answers.append(time.monotonic() - began)
        if response is None or response.status_code != 503:
            stage.violations.append(f"unnoticed: {method} {path} gave {response} with no database")
    time.sleep(chance.uniform(0, 2))
    stage.postgres.start()


def _expect_a_write(stage: Stage) -> None:
    if stage.read(_NOTES, json={"text": "The index is down.", "key": "index"}) is None:
        stage.violations.append("refused: a write, while only the index was down")


def _kill_children(stage: Stage) -> None:
    for child in stage.processes()[1:]:
        with suppress(psutil.NoSuchProcess):
            child.kill()


def _delete(path: Path) -> None:
    path.unlink()


def _truncate(path: Path) -> None:
    with path.open("r+b") as file:
        file.truncate(min(path.stat().st_size // 2, 4096))


def _garble(path: Path) -> None:
    with path.open("r+b") as file:
        file.write(Random(path.name).randbytes(min(path.stat().st_size, 65536)))
