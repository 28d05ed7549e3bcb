"""Bringing a database up to this release's format."""

import logging
from pathlib import Path

import sqlalchemy as sa

from memory_service.domain.errors import SetupError
from memory_service.store.database import Database, Transaction

# Not structlog's, which in a command that sets up no logs would write to standard output.
log = logging.getLogger(__name__)

FORMAT_VERSION = "2"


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
    if not sa.inspect(tx.connection).has_table("alembic_version"):
        return None
    return str(tx.value(sa.text("SELECT version_num FROM alembic_version")))


def _upgrade(tx: Transaction) -> None:
    from alembic import command, config  # slow to import, and a warm start has no use for it

    configuration = config.Config(attributes={"connection": tx.connection})
    location = str(Path(__file__).parent).replace("%", "%%")
    configuration.set_main_option("script_location", location)
    command.upgrade(configuration, "head")
