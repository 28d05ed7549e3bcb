from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command, config
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from memory_service.domain.errors import SetupError
from memory_service.store import audit, migrations, schema
from memory_service.store.database import Database


def test_the_migrations_produce_the_declared_schema(database):
    with database.read() as tx:
        assert compare_metadata(MigrationContext.configure(tx.connection), schema.metadata) == []
    head = ScriptDirectory(Path(migrations.__file__).parent).get_current_head()
    assert head == migrations.FORMAT_VERSION


def test_several_may_migrate_at_once(database_url, tmp_path):
    def migrate(_):
        opened = (
            Database.postgresql(database_url) if database_url else Database.sqlite(tmp_path / "d")
        )
        with closing(opened):
            migrations.migrate(opened)
            with opened.read() as tx:
                return tx.connection.exec_driver_sql("SELECT * FROM alembic_version").all()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(migrate, range(4))) == [[(migrations.FORMAT_VERSION,)]] * 4


def test_no_audit_entry_of_format_1_names_a_session_by_a_hash_of_its_opening(tmp_path):
    with closing(Database.sqlite(tmp_path / "d")) as database:
        with database.write() as tx:
            configuration = config.Config(attributes={"connection": tx.connection})
            configuration.set_main_option("script_location", str(Path(migrations.__file__).parent))
            command.upgrade(configuration, "1")
            for session in ("trip", "chat-" + "0a" * 10):
                audit.record(tx, "owner", "erase_session", "alex", session)
        migrations.migrate(database)
        with database.read() as tx:
            assert [entry.target for entry in audit.page(tx, 0, 10).items] == ["trip", None]


def test_a_newer_format_is_refused(database):
    with database.write() as tx:
        tx.connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(SetupError, match="Upgrade"):
        migrations.migrate(database)
