"""Starts, stops and calls the service under test, and collects the violations found."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import httpx2
import psutil

from evals.faults.disk import Disk
from evals.local import LocalService, local_service
from evals.postgres import Postgres

TIMEOUT_SECONDS = 120  # only so that a broken service ends the run


class StuckError(Exception):
    """The service did not recover, or did not answer, in the time allowed."""


class Harness:
    """The service under test, with its disk and database.

    It restarts the service only when told to, as a supervisor would after a kill.
    """

    def __init__(self, disk: Disk, postgres: Postgres | None) -> None:
        self.disk = disk
        self.postgres = postgres
        self.data_dir = disk.folder / "data"
        self.violations: list[str] = []
        self.outage_answers: list[float] = []  # seconds
        self._env = {"MEMORY_DATABASE_URL": postgres.new_database()} if postgres else {}
        self._http = httpx2.Client(timeout=TIMEOUT_SECONDS, trust_env=False)
        self._cleanup = ExitStack()
        self._service: LocalService | None = None

    def start(self) -> None:
        self._service = self._cleanup.enter_context(local_service(self.data_dir, self._env))

    def stop(self) -> int | None:
        """Stop the service, and return its exit status if it had been started."""
        service, self._service = self._service, None
        self._cleanup.close()
        return service.process.wait() if service else None

    def close(self) -> None:
        self.stop()
        self._http.close()

    def processes(self) -> list[psutil.Process]:
        """List the service's process, and then its children."""
        if self._service is None or is_dead(self._service.process):
            raise StuckError("the service has exited")
        return [self._service.process, *self._service.process.children(recursive=True)]

    def send(self, method: str, path: str, **options: Any) -> httpx2.Response | None:
        """Send a request. Returns None if the service is down, or went down before answering."""
        if (service := self._service) is None:
            return None
        try:
            response = self._http.request(method, service.url + path, **options)
        except httpx2.TransportError as error:
            if isinstance(error, httpx2.TimeoutException):
                self.violations.append(f"hung: {method} {path}")
            return None
        shed = response.status_code == 503 and "Retry-After" in response.headers
        if not (response.is_success or shed or response.status_code == 404):
            self.violations.append(f"failed: {method} {path}: {response.text}")
        return response

    def read(self, path: str, **options: Any) -> Any:
        """The body of a successful GET, or of a POST if there is `json`. Otherwise None."""
        response = self.send("POST" if "json" in options else "GET", path, **options)
        return response.json() if response is not None and response.is_success else None


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise StuckError(f"waited {TIMEOUT_SECONDS} s for {what}")
        time.sleep(0.05)


def is_dead(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True
