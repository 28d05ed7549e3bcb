"""Injects each kind of fault, checks what must hold while it lasts, and removes its cause."""

import shutil
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from random import Random

import psutil

from evals.faults.harness import Harness, is_dead, wait_until
from memory_service.server.storage import INDEX_FOLDER

Fault = Callable[[Harness, Random], None]

_NOTE = {"json": {"text": "Is anyone there?", "id": "probe"}}
_LARGE_NOTE = {"text": "Is there room?", "key": "room", "metadata": {"ballast": "x" * 15_000}}
_NOTES = "/v1/spaces/probe/notes"


def faults_for(harness: Harness) -> dict[str, Fault]:
    """Return the faults that apply to this service, by name."""
    faults: dict[str, Fault] = {
        "kill the service": partial(_restart, signal.SIGKILL),
        "terminate the service": partial(_restart, signal.SIGTERM),
        "kill the index": _kill_index,
        "corrupt the index": _corrupt_index,
        "fill the disk": _fill_disk,
    }
    return faults | {"crash PostgreSQL": _crash_postgres} if harness.postgres else faults


def _restart(number: signal.Signals, harness: Harness, rng: Random) -> None:
    family = harness.processes()
    family[0].send_signal(number)
    wait_until(lambda: all(map(is_dead, family)), f"every process to end after {number.name}")
    if (status := harness.stop()) and number is signal.SIGTERM:
        harness.violations.append(f"unclean: the service exited with {status} after SIGTERM")
    harness.start()


def _kill_index(harness: Harness, rng: Random) -> None:
    for _ in range(rng.randint(1, 4)):
        _kill_children(harness)
        _expect_a_write(harness)


def _corrupt_index(harness: Harness, rng: Random) -> None:
    """Delete, truncate or overwrite some of the index's files.

    Half of the time the index's process is killed too, so that it must load the damage.
    """
    folder = harness.data_dir / INDEX_FOLDER
    harm = rng.choice([_delete, _truncate, _garble])
    share = rng.choice([0.1, 0.5, 1])
    if rng.random() < 0.2:
        shutil.rmtree(folder, ignore_errors=True)
    with suppress(FileNotFoundError):  # the service has noticed, and is clearing the files away
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        for path in rng.sample(files, round(share * len(files))):
            harm(path)
    if rng.random() < 0.5:
        _kill_children(harness)
    _expect_a_write(harness)


def _fill_disk(harness: Harness, rng: Random) -> None:
    """Fill the disk for a while.

    With SQLite it stays full until a request has been refused, so the fault is known to bite.
    """
    with harness.disk.full(harness.processes):
        time.sleep(rng.uniform(0.5, 3))
        if not harness.postgres:
            wait_until(
                lambda: harness.read(_NOTES, json=_LARGE_NOTE) is None, "the full disk to be felt"
            )


def _crash_postgres(harness: Harness, rng: Random) -> None:
    assert harness.postgres is not None
    harness.postgres.crash()
    for method, path, request in (("GET", "/readyz", {}), ("POST", _NOTES, _NOTE)):
        began = time.monotonic()
        response = harness.send(method, path, **request)
        harness.outage_answers.append(time.monotonic() - began)
        if response is None or response.status_code != 503:
            harness.violations.append(
                f"unnoticed: {method} {path} gave {response} with no database"
            )
    time.sleep(rng.uniform(0, 2))
    harness.postgres.start()


def _expect_a_write(harness: Harness) -> None:
    if harness.read(_NOTES, json={"text": "The index is down.", "key": "index"}) is None:
        harness.violations.append("refused: a write, while only the index was down")


def _kill_children(harness: Harness) -> None:
    for child in harness.processes()[1:]:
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
