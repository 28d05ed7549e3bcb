"""Runs a throwaway PostgreSQL server on loopback, for the tests and the evals."""

import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evals.errors import EvalError
from evals.ports import free_port

DatabaseKind = Literal["sqlite", "postgresql"]


def find_programs() -> Path | None:
    """The folder that holds `initdb`. Debian keeps it off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else shutil.which("initdb")
    return Path(initdb).parent if initdb else None


@dataclass(frozen=True, slots=True)
class Postgres:
    """Controls one PostgreSQL server.

    Unless `durable`, it skips fsync, which matters only to timings and to a machine's crash.
    """

    programs: Path
    folder: Path
    port: int
    durable: bool

    def new_database(self) -> str:
        """Create an empty database, and return its URL."""
        name = f"memory_{secrets.token_hex(6)}"
        self.run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "memory", name)
        return f"postgresql://memory@127.0.0.1:{self.port}/{name}"

    @contextmanager
    def standby(self) -> Iterator["Postgres"]:
        """Run a second server that replicates this one."""
        source = ("-h", "127.0.0.1", "-p", str(self.port), "-U", "memory")
        copy = ("pg_basebackup", *source, "--write-recovery-conf", "-c", "fast")
        with _serving(self.programs, self.durable, *copy) as server:
            yield server

    def start(self) -> None:
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -N 200 -c fsync={self.durable}"
        self.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def crash(self) -> None:
        """Stop with no checkpoint, so that the next start has to recover."""
        self.run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate")

    def run(self, program: str, *arguments: str) -> None:
        command = [str(self.programs / program), *arguments]
        subprocess.run(command, cwd=self.folder, user=_user(), check=True, capture_output=True)


def throwaway_postgres(
    programs: Path, *, durable: bool = False
) -> AbstractContextManager[Postgres]:
    return _serving(programs, durable, "initdb", "-U", "memory", "-A", "trust", "-E", "UTF8")


@contextmanager
def _serving(programs: Path, durable: bool, *making: str) -> Iterator[Postgres]:
    """Run a server on the data folder that the command `making` writes."""
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        if user := _user():
            shutil.chown(folder, user)
        server = Postgres(programs, Path(folder), free_port(), durable)
        server.run(*making, "-D", "data", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            if (server.folder / "data" / "postmaster.pid").exists():
                server.crash()


@contextmanager
def postgres_for(database: DatabaseKind, *, durable: bool = False) -> Iterator[Postgres | None]:
    """Run the server that an eval's `--database` calls for, if any."""
    if database == "sqlite":
        yield None
        return
    if (programs := find_programs()) is None:
        raise EvalError("PostgreSQL's initdb was not found. Install PostgreSQL.")
    with throwaway_postgres(programs, durable=durable) as server:
        yield server


def _user() -> str | None:
    """Name the user to run PostgreSQL as, since it refuses to run as root."""
    return "nobody" if os.geteuid() == 0 else None
