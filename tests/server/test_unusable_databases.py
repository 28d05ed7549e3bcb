"""A database that the service cannot use is refused in one line, with the cause and the fix."""

import secrets
import sqlite3
from contextlib import closing

import psycopg
import pytest

from memory_service.domain.errors import InvalidError, SetupError, UnavailableError
from memory_service.server.storage import open_database
from memory_service.settings import Settings
from memory_service.store import installation, postgresql
from memory_service.store.database import Database


def opened(url):
    return open_database(Settings(_env_file=None, database_url=url))


def refusal(url, kind=SetupError):
    with pytest.raises(kind, match="MEMORY_DATABASE_URL") as raised, opened(url):
        pass
    assert "\n" not in raised.value.detail
    assert "hunter2" not in raised.value.detail
    return raised.value.detail


def run(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://ann:hunter2@127.0.0.1/x?pgbouncer=true", "`pgbouncer`"),
        ("postgresql://ann:hunter2@127.0.0.1:1,127.0.0.1:2/x?pgbouncer=true", "session mode"),
        ("postgresql://ann:hunter2@127.0.0.1/x?sslmode=require&schema=public", "`schema`"),
        ("postgresql://ann:hunter2%@127.0.0.1,[::1/x", "must look like"),
        ("postgresql://ann:p@hunter2@127.0.0.1/x", "%40"),
        ("postgresql://ann:hunter2@127.0.0.1:port/x", "must look like"),
    ],
)
def test_a_url_that_cannot_be_used(url, cause):
    assert cause in refusal(url)


def test_the_forms_of_url_that_work(postgres, deaf):
    name, down = postgres.new_database().rpartition("/")[2], deaf.getsockname()[1]
    up = f"127.0.0.1:{postgres.port}"
    for url in (
        f"postgres://memory:un/esc?aped#,%@{up}/{name}",
        f"postgresql://memory@127.0.0.1:{down},{up}/{name}?application_name=a%20b",
        f"postgresql+psycopg://memory@/{name}?host=127.0.0.1:{down}&host={up}",
        f"postgresql://memory@/{name}?host={postgres.folder}&port={postgres.port}",
    ):
        with opened(url) as database, database.read() as tx:
            assert tx.connection.exec_driver_sql("SELECT current_database()").scalar() == name
    assert '"missing" does not' in refusal(f"postgresql://memory@{up}/missing", UnavailableError)


def test_a_role_that_does_not_own_the_tables_works_once_it_may_write_them(postgres):
    owner, role = postgres.new_database(), f"role_{secrets.token_hex(4)}"
    url = owner.replace("memory@", f"{role}@")
    run(owner, f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    assert "permission denied for schema public" in refusal(url)
    with opened(owner):
        run(owner, f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}")
    assert "cannot read and write" in refusal(url)
    run(owner, f"GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}")
    assert "_pk_seq" in refusal(url)
    run(owner, f"GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {role}")
    with opened(url) as database, database.write() as tx:
        installation.put(tx, "installation", "ours")


def test_another_applications_tables_are_left_alone(postgres):
    url = postgres.new_database()
    run(url, "CREATE TABLE sessions (); CREATE TABLE alembic_version AS SELECT '1' version_num")
    assert "another application's table `alembic_version`" in refusal(url)
    run(url, "DROP TABLE alembic_version")
    assert "`sessions`" in refusal(url)
    run(url, "CREATE SCHEMA own")
    with opened(f"{url}?options=-csearch_path%3Down") as database, database.read() as tx:
        assert installation.get(tx, "installation") is None


def test_a_database_that_is_not_utf8_opens_only_if_it_is_already_in_use(postgres, monkeypatch):
    url = postgres.new_database()
    for encoding in ("SQL_ASCII", "LATIN1"):
        name = f"encoded_{secrets.token_hex(4)}"
        run(url, f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
        other = f"{url.rpartition('/')[0]}/{name}"
        assert encoding in refusal(other)
    with monkeypatch.context() as unchecked:
        unchecked.setattr(postgresql, "check_encoding", lambda *args, **kwargs: None)
        with opened(other):
            pass
    refused = pytest.raises(InvalidError, match="UTF8")
    with opened(other) as database, refused, database.write() as tx:
        installation.put(tx, "installation", "鷺")


def test_an_old_sqlite_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(SetupError, match=r"3\.35"), closing(Database.sqlite(tmp_path / "d")):
        pass
