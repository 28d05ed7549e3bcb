"""Bringing a database up to this release's format."""

import logging
from pathlib import Path

import sqlalchemy as sa

from memory_service.domain.errors import SetupError
from memory_service.store.database import Database, Transaction
from memory_service.store.schema import metadata

# Not structlog's, which in a command that sets up no logs would write to standard output.
log = logging.getLogger(__name__)

FORMAT_VERSION = "2"
_IN_EVERY_FORMAT = {"alembic_version", "bodies", "facts"}


def migrate(database: Database) -> None:
    """Upgrade the database, or create its tables, in one transaction.

    When several processes start at once, one migrates and the others wait for it.
    """
    with database.write() as tx:
        tx.lock_setup()
        version = _version(tx)
        if version == FORMAT_VERSION:
            return
        if version is not None and int(version) > int(FORMAT_VERSION):
            raise SetupError(
                f"The database is in format {version}, but this release reads formats up to "
                f"{FORMAT_VERSION}. Upgrade memory-service."
            )
        if version is not None:
            log.warning("Upgrading the database from format %s to %s.", version, FORMAT_VERSION)
        _upgrade(tx)


def _version(tx: Transaction) -> str | None:
    """Read the format, which a new database lacks. Refuse a database that cannot be ours."""
    tables = set(sa.inspect(tx.connection).get_table_names())
    in_use = tables >= _IN_EVERY_FORMAT
    if not in_use and (taken := tables & {"alembic_version", *metadata.tables}):
        setting = "MEMORY_DATABASE_URL a database" if tx.postgres else "MEMORY_DATA_DIR a folder"
        raise SetupError(
            f"The database has another application's table `{min(taken)}`, and the service needs "
            f"that name. Give {setting} of its own."
        )
    if tx.postgres:
        from memory_service.store import postgresql

        postgresql.check_encoding(tx.connection, in_use=in_use)
        postgresql.check_privileges(tx.connection, list(metadata.tables))
    return str(tx.value(sa.text("SELECT version_num FROM alembic_version"))) if in_use else None


def _upgrade(tx: Transaction) -> None:
    from alembic import command, config  # slow to import, and a warm start has no use for it

    configuration = config.Config(attributes={"connection": tx.connection})
    location = str(Path(__file__).parent).replace("%", "%%")
    configuration.set_main_option("script_location", location)
    command.upgrade(configuration, "head")
