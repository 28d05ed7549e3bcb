"""Starting, calling and restarting the child process that runs Qdrant Edge."""

import pickle
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

import structlog

from memory_service.domain.errors import UnavailableError

log = structlog.get_logger()

_PROGRAM = Path(__file__).with_name("engine.py")
_ATTEMPTS = 3
_TIMEOUT_SECONDS = 120  # the longest operation is the loading of a large shard
_FULL_BELOW_BYTES = 16 * 1024 * 1024
_STOPPED_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM)


class DamagedError(UnavailableError):
    """The shard is damaged: an operation failed in one fresh process after another."""


class _FailedError(Exception):
    def __init__(self, reason: str, *, from_outside: bool = False) -> None:
        super().__init__(reason)
        self.from_outside = from_outside


class EngineProcess:
    """Starts the engine when it is needed, and again after any failure. For one thread at once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._child: _Child | None = None

    def call(self, operation: str, shard: str, *arguments: Any) -> Any:
        """Run an operation in the engine, trying again in a new process if it fails."""
        failures = []
        for _ in range(_ATTEMPTS):
            try:
                self._child = self._child or _Child(self._folder)
                return self._child.ask((operation, shard, *arguments))
            except _FailedError as failure:
                self.stop()
                log.warning("index_engine_failed", operation=operation, reason=str(failure))
                failures.append(failure)
            except OSError as error:
                self.stop()
                raise UnavailableError(f"The index's process does not answer: {error}.") from error
            except ValueError:
                raise
            except BaseException:  # interrupted: the reply must not be taken for the next one's
                self.stop()
                raise
            if self._disk_is_full():
                raise UnavailableError("The index's disk is full.", retry_after=30)
        if any(failure.from_outside for failure in failures):
            raise UnavailableError(f"The index's process keeps stopping: {failures[-1]}.")
        raise DamagedError(f"The index is damaged: {failures[-1]}")

    def stop(self) -> None:
        if self._child is not None:
            self._child.stop()
            self._child = None

    def _disk_is_full(self) -> bool:
        return self._folder.exists() and shutil.disk_usage(self._folder).free < _FULL_BELOW_BYTES


class _Child:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._socket, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, the terminal's Ctrl-C cannot stop it before its parent.
            self._process = subprocess.Popen(
                [sys.executable, "-P", str(_PROGRAM), str(folder)],
                stdin=theirs.fileno(),
                start_new_session=True,
            )
        self._socket.settimeout(_TIMEOUT_SECONDS)
        self._replies = self._socket.makefile("rb")

    def ask(self, request: tuple[Any, ...]) -> Any:
        try:
            self._socket.sendall(pickle.dumps(request))
            outcome, value = pickle.load(self._replies)
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            status = self._process.wait()
            # A positive status is Python's own: the program did not get as far as a shard.
            from_outside = status > 0 or status in _STOPPED_FROM_OUTSIDE
            raise _FailedError(f"exit status {status}", from_outside=from_outside) from None
        if outcome == "refused":
            raise ValueError(value)
        if outcome == "failed":
            raise _FailedError(value)
        return value

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._replies.close()
        self._socket.close()
