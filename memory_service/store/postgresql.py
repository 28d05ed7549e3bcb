"""Connecting to PostgreSQL, and finding out at the start whether a database can be used."""

import logging
import re
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.engine.interfaces import DBAPIConnection

from memory_service.domain.errors import InvalidError, SetupError

log = logging.getLogger(__name__)

_URL = re.compile(
    r"postgres(?:ql|ql\+psycopg)?://(?P<rest>(?:[^@]*@)?(?P<hosts>[^/?]*).*)", re.DOTALL
)
_DEFAULTS = {
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 10,
    "client_encoding": "UTF8",
}
# By default PostgreSQL keeps the locks of a frozen process for ever, and those of a machine that
# lost power for two hours. Either would stop every write to a space.
_SESSION_SETTINGS = {
    "idle_in_transaction_session_timeout": "60s",
    "lock_timeout": "30s",
    "tcp_keepalives_idle": "10s",
    "tcp_keepalives_interval": "5s",
    "tcp_keepalives_count": "3",
}
_OUT_OF_REACH = sa.text("""
    SELECT t.relname FROM pg_class t WHERE t.relname = ANY(:tables) AND pg_table_is_visible(t.oid)
    AND EXISTS (
        SELECT FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) needed
        WHERE NOT has_table_privilege(t.oid, needed)
    )
    UNION ALL
    SELECT s.relname FROM pg_class s
    JOIN pg_depend d ON d.objid = s.oid AND d.deptype = 'a' JOIN pg_class t ON t.oid = d.refobjid
    WHERE t.relname = ANY(:tables) AND pg_table_is_visible(t.oid)
    AND CASE s.relkind WHEN 'S' THEN NOT has_sequence_privilege(s.oid, 'USAGE, UPDATE') END
""")
_MOVE_TO_UTF8 = "Give MEMORY_DATABASE_URL one made with `createdb -E UTF8 -T template0`"


def create_engine(url: str) -> sa.Engine:
    """Make the pool of connections for a URL, or raise `SetupError` with what is wrong in it."""
    engine = sa.create_engine(
        "postgresql+psycopg://",
        connect_args=_parameters(url),
        pool_pre_ping=True,
        pool_size=10,
        max_overflow=10,
        pool_timeout=5,
        hide_parameters=True,
    )
    sa.event.listen(engine, "connect", _configure)
    sa.event.listen(engine, "handle_error", _on_error, retval=True)
    return engine


def check_encoding(connection: sa.Connection, *, in_use: bool) -> None:
    """Refuse a database that cannot hold every character, unless memories are already in it."""
    encoding = connection.scalar(sa.text("SHOW server_encoding"))
    if encoding != "UTF8":
        problem = f"The database's encoding is {encoding}, and not UTF8. {_MOVE_TO_UTF8}"
        if not in_use:
            raise SetupError(f"{problem}.")
        log.warning("%s, and fill it with pg_dump and pg_restore.", problem)


def check_privileges(connection: sa.Connection, tables: list[str]) -> None:
    """Refuse a role that cannot read and write all of these tables that exist."""
    if name := connection.scalar(_OUT_OF_REACH, {"tables": tables}):
        raise _lacking_privilege(f"it cannot read and write {name}")


def _parameters(url: str) -> dict[str, Any]:
    """Turn a URL into libpq's parameters.

    SQLAlchemy reads one with a single host, since it forgives a password that is not escaped.
    """
    try:
        if (parts := _URL.fullmatch(url.strip())) is None:
            raise ValueError
        if "," in parts["hosts"]:
            given = dict(conninfo_to_dict(f"postgresql://{parts['rest']}"))
        else:
            address = sa.make_url(f"postgresql+psycopg://{parts['rest']}")
            given = dict(address.get_dialect()().create_connect_args(address)[1])
    except (ValueError, sa.exc.ArgumentError, psycopg.ProgrammingError) as error:
        # The error's own words may quote the password.
        if unknown := re.search(r'invalid URI query parameter: "(\w+)"', str(error)):
            raise _unknown_option(unknown[1]) from None
        raise SetupError(
            "MEMORY_DATABASE_URL must look like postgresql://user:password@host/database."
        ) from None
    known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
    if unknown_names := given.keys() - known:
        raise _unknown_option(min(unknown_names))
    if "@" in str(given.get("host"))[1:]:  # part of a password, which a failed look-up would log
        raise SetupError("MEMORY_DATABASE_URL has an @ in its password; write that as %40.")
    several = "," in str(given.get("host"))
    return _DEFAULTS | ({"target_session_attrs": "read-write"} if several else {}) | given


def _unknown_option(name: str) -> SetupError:
    pooler = ", and connect directly or through a pooler in session mode" * (name == "pgbouncer")
    return SetupError(
        f"MEMORY_DATABASE_URL has the option `{name}`, which PostgreSQL does not know. "
        f"Remove it{pooler}."
    )


def _lacking_privilege(cause: str) -> SetupError:
    return SetupError(
        f"The role in MEMORY_DATABASE_URL lacks a privilege: {cause}. Connect as the owner of the "
        "database and its tables, or make this role their owner."
    )


def _configure(connection: DBAPIConnection, _: object) -> None:
    connection.cursor().execute("".join(f"SET {k} = '{v}';" for k, v in _SESSION_SETTINGS.items()))
    connection.commit()


def _on_error(context: ExceptionContext) -> Exception | None:
    """Give the error to raise in place of the driver's, if there is a clearer one."""
    match error := context.original_exception:
        case psycopg.errors.ReadOnlySqlTransaction():
            # After a failover the old primary still answers. This empties the whole pool.
            context.is_disconnect = True
        case psycopg.errors.InsufficientPrivilege() | psycopg.errors.InvalidSchemaName():
            return _lacking_privilege(str(error.diag.message_primary))
        case psycopg.errors.UntranslatableCharacter():
            return InvalidError(f"The database cannot hold one of the characters. {_MOVE_TO_UTF8}.")
    return None
