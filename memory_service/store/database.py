"""Connections and transactions on SQLite and PostgreSQL, with all that differs between them."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from memory_service.domain.errors import SetupError, UnavailableError

SQLITE_POOL = 16  # connections that are kept open
_BUSY_SECONDS = 30
_SCRUB_ATTEMPTS, _SCRUB_MILLISECONDS = 10, 60
_SETUP_LOCK, _USE_LOCK = 0x6D656D01, 0x6D656D02  # any numbers that all processes agree on
_OLDEST_SQLITE = (3, 35)

# Begins an INSERT that can take an ON CONFLICT clause.
Insert = Callable[[sa.Table], postgresql.Insert | sqlite.Insert]


class Transaction:
    """An open transaction that runs statements. Outside this package it is only passed along."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.postgres = connection.dialect.name == "postgresql"
        self.insert: Insert = postgresql.insert if self.postgres else sqlite.insert
        self.queued: set[str] = set()  # the tasks that this transaction gave new work

    def run(self, statement: sa.Executable, values: Mapping[str, Any] | None = None) -> int:
        """Execute a statement, and say how many rows it changed."""
        return self.connection.execute(statement, values).rowcount

    def run_each(self, statement: sa.Executable, rows: Sequence[Mapping[str, Any]]) -> None:
        if rows:
            self.connection.execute(statement, rows)

    def rows(self, statement: sa.Executable, values: Any = None) -> Sequence[Any]:
        return self.connection.execute(statement, values).all()

    def tuples(self, statement: sa.Executable, values: Mapping[str, Any]) -> Sequence[Any]:
        """Fetch rows as the driver gives them: quicker than `rows`, but with no type conversion."""
        with self.connection.execute(statement, values) as result:
            return result.cursor.fetchall()

    def row(self, statement: sa.Executable, values: Mapping[str, Any] | None = None) -> Any:
        return self.connection.execute(statement, values).first()

    def values(self, statement: sa.Executable) -> Sequence[Any]:
        return self.connection.scalars(statement).all()

    def value(self, statement: sa.Executable, values: Mapping[str, Any] | None = None) -> Any:
        return self.connection.scalar(statement, values)

    def lock_setup(self) -> None:
        """Take the lock for migrations and rebuilds. SQLite needs none, as it has one writer."""
        if self.postgres:
            for limit in ("lock_timeout", "idle_in_transaction_session_timeout"):
                self.run(sa.select(sa.func.set_config(limit, "0", True)))  # this work may be long
            self.run(sa.select(sa.func.pg_advisory_xact_lock(_SETUP_LOCK)))


class Database:
    """A pool of connections that hands out transactions.

    It is safe to share between threads, and raises `UnavailableError` while the database is down.
    """

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._claim: sa.Connection | None = None
        self._unreachable = False
        self._one_probe = threading.Lock()
        self.on_queued: Callable[[set[str]], None] = lambda tasks: None
        self.postgres = engine.dialect.name == "postgresql"
        # SQLite's own busy handler polls with growing sleeps, which starves a writer.
        self._one_writer: AbstractContextManager[object] = (
            nullcontext() if self.postgres else threading.Lock()
        )

    @classmethod
    def sqlite(cls, path: Path) -> Self:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise SetupError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and the service's statements "
                "need RETURNING, from 3.35. Use a newer Python build, or set MEMORY_DATABASE_URL."
            )
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
            max_overflow=-1,
            pool_size=SQLITE_POOL,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        sa.event.listen(engine, "connect", _configure_sqlite)
        return cls(engine)

    @classmethod
    def postgresql(cls, url: str) -> Self:
        from memory_service.store.postgresql import create_engine  # its driver is slow to load

        return cls(create_engine(url))

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Open a read-only transaction that sees one snapshot.

        Keep it short: an open read holds up SQLite's checkpoint after an erasure.
        """
        with self._connect() as connection:
            if self.postgres:
                connection.execution_options(isolation_level="REPEATABLE READ")
            else:
                connection.connection.execute("BEGIN")  # it cannot fail, so it needs no wrapping
            yield Transaction(connection)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Open a transaction that is on disk when the block ends, all of it or none."""
        with self._one_writer, self._connect() as connection:
            if not self.postgres:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield (tx := Transaction(connection))
            connection.commit()
        self.on_queued(tx.queued)

    def claim(self, *, alone: bool) -> bool:
        """Join the processes that use a PostgreSQL database, or be the only one, until `close`.

        The claim ends if the server restarts or fails over. Calling this again takes it back.
        """
        if not self.postgres:
            return True
        attempt = sa.func.pg_try_advisory_lock if alone else sa.func.pg_try_advisory_lock_shared
        with _translating_outages():
            if self._claim is not None and self._claim.invalidated:
                self._claim.close()
                self._claim = None
            if self._claim is None:
                self._claim = self._checkout().execution_options(isolation_level="AUTOCOMMIT")
            if self._claim.scalar(sa.text("SHOW transaction_read_only")) == "on":
                self.close()  # the next connections may find the new primary
                raise UnavailableError("The database is unavailable: its server is read-only.")
            return bool(self._claim.scalar(sa.select(attempt(_USE_LOCK))))

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, which still holds old pages and so erased text.

        Writes wait only for the last step, which is tried once no older read is in its way.
        """
        if self.postgres:
            return
        with self._connect() as connection:
            _, frames, _ = _checkpoint(connection, "PASSIVE")
            for _ in range(_SCRUB_ATTEMPTS):
                _, logged, copied = _checkpoint(connection, "PASSIVE")
                if copied >= min(frames, logged) and self._truncate_log(connection):
                    return
                time.sleep(_SCRUB_MILLISECONDS / 1000)
        raise UnavailableError("A long read is holding up the database's checkpoint.")

    def vacuum(self) -> None:
        """Rewrite SQLite's file without the room that erased memories took. Writes wait."""
        if self.postgres:
            return
        with self._one_writer, self._connect() as connection:
            for table in ("bodies", "originals"):
                connection.exec_driver_sql(
                    f"DELETE FROM {table} WHERE pk NOT IN (SELECT pk FROM memories)"
                )
            connection.exec_driver_sql("VACUUM")
        self.scrub()

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy of an SQLite database, while others go on writing to it."""
        with self._connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))

    def close(self) -> None:
        if self._claim is not None:
            self._claim.invalidate()
        self._engine.dispose()

    def _truncate_log(self, connection: sa.Connection) -> bool:
        with self._one_writer:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {_SCRUB_MILLISECONDS}")
            try:
                busy, _, _ = _checkpoint(connection, "TRUNCATE")
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
        return not busy

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        with _translating_outages(), self._checkout() as connection:
            yield connection

    def _checkout(self) -> sa.Connection:
        """Take a connection from the pool.

        While the server is unreachable, one caller waits to try it and the rest fail at once.
        """
        probing = self._unreachable
        if probing and not self._one_probe.acquire(blocking=False):
            raise UnavailableError("The database is unavailable: it cannot be reached.")
        try:
            connection = self._engine.connect()
        except sa.exc.OperationalError:
            self._unreachable = self.postgres
            raise
        finally:
            if probing:
                self._one_probe.release()
        self._unreachable = False
        return connection


@contextmanager
def _translating_outages() -> Iterator[None]:
    """Turn the driver's connection and disk errors into `UnavailableError`."""
    try:
        yield
    except sa.exc.TimeoutError as error:
        raise UnavailableError("Every database connection is in use.") from error
    except sa.exc.DBAPIError as error:
        outage = isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError)
        damaged = type(error.orig) is sqlite3.DatabaseError
        if not (outage or damaged or error.connection_invalidated):
            raise
        cause = str(error.orig).partition("\n")[0]
        raise UnavailableError(f"The database is unavailable: {cause}.") from error


def _checkpoint(connection: sa.Connection, mode: str) -> Sequence[int]:
    """Say whether a checkpoint was held up, how many frames are logged, and how many copied."""
    return connection.exec_driver_sql(f"PRAGMA wal_checkpoint({mode})").one()


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "secure_delete=ON", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
