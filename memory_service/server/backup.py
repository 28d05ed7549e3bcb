"""Backing up and restoring an installation on SQLite. The index is rebuilt, so it is left out."""

import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from memory_service.domain.errors import ConflictError, InvalidError, SetupError, UnavailableError
from memory_service.server.storage import DATABASE_FILE, INDEX_FOLDER, lock_data_dir, open_database
from memory_service.settings import Settings
from memory_service.store import installation, jobs, keys, memories
from memory_service.store.database import Database
from memory_service.store.migrations import migrate


@dataclass(frozen=True, slots=True)
class Restored:
    """What a restore left: how many memories, and whether the service will ask for a key."""

    memories: int
    needs_key: bool


def backup(settings: Settings, target: Path) -> None:
    """Copy the database to a new file.

    Safe while the service runs. The file appears whole or not at all.
    """
    if not _database_file(settings).exists():
        raise SetupError(f"There is no database in {settings.data_dir}; check MEMORY_DATA_DIR.")
    if target.exists():
        raise ConflictError(f"{target} already exists; name a new file.")
    partial = target.with_name(f"{target.name}.partial")
    try:
        partial.write_bytes(b"")
        partial.chmod(0o600)
        with open_database(settings) as database:
            database.copy_to(partial)
        _move_durably(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def restore(settings: Settings, source: Path, *, overwrite: bool) -> Restored:
    """Put a backup in place of the database.

    Keys made or revoked since the backup stay so, or an old backup would open the service to all.
    """
    target = _database_file(settings)
    with lock_data_dir(settings):
        if target.exists() and not overwrite:
            raise ConflictError(f"{settings.data_dir} already has data; --force replaces it.")
        staged = target.with_name("restoring.db")
        try:
            shutil.copyfile(source, staged)
            _check_whole(staged, source)
            restored = _prepare(staged, _present_keys(target), settings)
            shutil.rmtree(settings.data_dir / INDEX_FOLDER, ignore_errors=True)
            for suffix in ("-wal", "-shm"):
                target.with_name(target.name + suffix).unlink(missing_ok=True)
            _move_durably(staged, target)
        finally:
            staged.unlink(missing_ok=True)
    return restored


def _database_file(settings: Settings) -> Path:
    if settings.database_url is not None:
        raise SetupError("This installation is on PostgreSQL: use pg_dump and pg_restore.")
    return settings.data_dir / DATABASE_FILE


def _check_whole(copy: Path, source: Path) -> None:
    """Refuse a file that is not an intact database of ours."""
    try:
        with closing(sqlite3.connect(copy)) as connection:
            connection.execute("SELECT 1 FROM alembic_version, memories, bodies LIMIT 1")
            verdict = connection.execute("PRAGMA integrity_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise InvalidError(f"{source} is not a whole backup ({verdict}). Nothing was changed.")


def _present_keys(path: Path) -> list[tuple[keys.Key, str]]:
    """Read the keys of the database that is to be replaced. A lost or damaged one gives none."""
    if not path.exists():
        return []
    try:
        with closing(Database.sqlite(path)) as database, database.read() as tx:
            return keys.with_hashes(tx)
    except UnavailableError:
        return []


def _prepare(path: Path, present: list[tuple[keys.Key, str]], settings: Settings) -> Restored:
    """Migrate a restored database, give it the present keys, and mark its index for rebuilding."""
    with closing(Database.sqlite(path)) as database:
        migrate(database)
        with database.write() as tx:
            installation.clear(tx, "index_epoch")
            jobs.release_all(tx)
            backed_up = {key.id for key, _ in keys.with_hashes(tx)}
            for key, secret_hash in present:
                if key.id not in backed_up:
                    keys.add(tx, key, secret_hash)
                if key.revoked_at:
                    keys.revoke(tx, key.id, key.revoked_at)
            return Restored(memories.total(tx), bool(settings.api_key) or keys.any_created(tx))


def _move_durably(source: Path, target: Path) -> None:
    with source.open("rb+") as file:
        os.fsync(file.fileno())
    source.replace(target)
