"""Opening the database and the index that the settings name."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta

from filelock import FileLock, Timeout

from memory_service.domain.errors import SetupError, UnavailableError
from memory_service.index.protocol import Index
from memory_service.settings import Settings
from memory_service.store import installation, jobs
from memory_service.store.database import Database
from memory_service.store.migrations import migrate
from memory_service.worker.runner import PeriodicTask

DATABASE_FILE = "memory.db"
INDEX_FOLDER = "index"


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    """Open and migrate the database. This is safe beside a running service."""
    if settings.database_url is not None:
        database = Database.postgresql(settings.database_url.get_secret_value())
    else:
        _make_data_dir(settings)
        database = Database.sqlite(settings.data_dir / DATABASE_FILE)
    with closing(database):
        try:
            migrate(database)
        except UnavailableError as error:
            setting = "MEMORY_DATABASE_URL" if database.postgres else "MEMORY_DATA_DIR"
            raise UnavailableError(f"{error.detail} Check {setting}.") from error
        yield database


@contextmanager
def open_storage(settings: Settings) -> Iterator[tuple[Database, Index]]:
    """Open the database and the index.

    With the embedded index, this process must be the installation's only one.
    """
    alone = settings.qdrant_url is None
    with ExitStack() as stack:
        if alone:
            stack.enter_context(lock_data_dir(settings))
        database = stack.enter_context(open_database(settings))
        _claim(settings, database)
        with database.write() as tx:
            installation.put_if_unset(tx, "installation", secrets.token_hex(6))
            installation_id = str(installation.get(tx, "installation"))
            if alone:
                jobs.release_all(tx)  # whoever held a lease is dead
        yield database, stack.enter_context(closing(_index(settings, installation_id)))


def claim_renewal_task(settings: Settings, database: Database) -> PeriodicTask:
    """Make the task that renews this process's claim on the database.

    A restart of PostgreSQL would otherwise let in a process that cannot share the index.
    """
    return PeriodicTask("database claim", timedelta(seconds=2), lambda: _claim(settings, database))


def _claim(settings: Settings, database: Database) -> None:
    if not database.claim(alone=settings.qdrant_url is None):
        raise SetupError(
            "Another process is using this database, and an embedded index cannot be shared. "
            "Give every process the same MEMORY_QDRANT_URL."
        )


@contextmanager
def lock_data_dir(settings: Settings) -> Iterator[None]:
    """Lock the data folder against other processes while the block lasts."""
    _make_data_dir(settings)
    try:
        lock = FileLock(settings.data_dir / "lock", thread_local=False).acquire(blocking=False)
    except Timeout:
        raise SetupError(
            f"Another memory-service process is already using {settings.data_dir}. Stop it, or "
            "set MEMORY_DATA_DIR to another folder."
        ) from None
    with lock:
        yield


def _make_data_dir(settings: Settings) -> None:
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(
            f"MEMORY_DATA_DIR, {settings.data_dir}, cannot be made: {error.strerror}."
        ) from None


def _index(settings: Settings, installation_id: str) -> Index:
    """Open the embedded index, or connect to a Qdrant server.

    Each adapter is imported only if it is used: the server's client is slow to load.
    """
    if settings.qdrant_url is None:
        from memory_service.index.embedded import EmbeddedIndex

        return EmbeddedIndex(settings.data_dir / INDEX_FOLDER)
    from memory_service.index.remote import RemoteIndex

    key = settings.qdrant_api_key
    return RemoteIndex(
        settings.qdrant_url,
        key.get_secret_value() if key else None,
        alias=f"memory-{installation_id}",
        shards=settings.qdrant_shards,
        replicas=settings.qdrant_replicas,
        model=settings.embedding_model,
    )
