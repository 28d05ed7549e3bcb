"""Starts the real service in a process of its own, on a free port, and stops it afterwards."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import psutil

from evals.errors import EvalError
from evals.ports import free_port
from memory_service.settings import Settings, load_settings

_START_SECONDS = 900  # a first start downloads and exports the model
_STOP_SECONDS = 30
# What is being measured. No other setting is inherited, so an eval never touches real storage.
_INHERITED = ("embedding_model", "rerank_model", "ranker_weights", "cache_dir")


@dataclass(frozen=True, slots=True)
class LocalService:
    """A running service that the evals started, and how long it took to become ready."""

    url: str
    process: psutil.Popen
    start_seconds: float

    def cpu_seconds(self) -> float:
        """Add up the processor time of all its processes."""
        return sum(sum(member.cpu_times()[:2]) for member in _family(self.process))

    def resident_bytes(self) -> int:
        """Add up the memory of all its processes."""
        return sum(member.memory_info().rss for member in _family(self.process))


@contextmanager
def local_service(
    data_dir: Path | None = None, env: Mapping[str, str] | None = None, source: Path | None = None
) -> Iterator[LocalService]:
    """Run a service with no key until the block ends.

    Its data is removed afterwards, unless `data_dir` is given. With `source`, the code in that
    folder is run in place of this checkout's.
    """
    env = {**({"PYTHONPATH": str(source)} if source else {}), **(env or {})}
    with TemporaryDirectory(prefix="memory-evals-") as scratch:
        port, log = free_port(), Path(scratch, "service.log")
        data = {"MEMORY_DATA_DIR": str((data_dir or Path(scratch, "data")).resolve())}
        started = time.perf_counter()
        with log.open("wb") as output:
            process = psutil.Popen(
                [sys.executable, "-m", "memory_service", "serve", "--port", str(port)],
                cwd=scratch,  # away from any .env
                env={**_environment(load_settings()), **data, **env},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        try:
            url = f"http://127.0.0.1:{port}"
            _await_ready(url, process, log)
            yield LocalService(url, process, time.perf_counter() - started)
        finally:
            _stop(process)


def _environment(settings: Settings) -> dict[str, str]:
    env = {k: v for k, v in os.environ.items() if not k.upper().startswith("MEMORY_")}
    for name in settings.model_fields_set.intersection(_INHERITED):
        if (value := getattr(settings, name)) is not None:
            is_path = isinstance(value, Path) or Path(value).is_dir()
            env[f"MEMORY_{name.upper()}"] = str(Path(value).resolve() if is_path else value)
    return env


def _await_ready(url: str, process: psutil.Popen, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with httpx2.Client(trust_env=False) as http:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx2.TransportError):
                if http.get(f"{url}/readyz").is_success:
                    return
            time.sleep(0.05)
    tail = "\n".join(log.read_text(errors="replace").splitlines()[-20:])
    raise EvalError(f"The service did not become ready. Its log ends:\n{tail}")


def _family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def _stop(process: psutil.Popen) -> None:
    if process.poll() is not None:
        return
    family = _family(process)
    process.terminate()
    with suppress(psutil.TimeoutExpired):
        process.wait(_STOP_SECONDS)
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
