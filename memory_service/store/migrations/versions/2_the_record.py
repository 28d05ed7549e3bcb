"""Format 2: times with offsets, origins, keyed hashes, originals, and room for the profile.

It runs in one transaction, and never writes to `bodies`, so it makes no copy of any text. A chat
turn's `follows` stays in its stored metadata, where the new column hides it.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

from memory_service.domain.filter import metadata_tags
from memory_service.domain.ids import new_id
from memory_service.domain.memory import Draft, shown_metadata
from memory_service.domain.times import to_micros, utc_now
from memory_service.domain.turn_keys import key_in_format_1_id, turn_key
from memory_service.store import format_1, identity
from memory_service.store.bodies import parts_from_json
from memory_service.store.turn_tombstones import ANY_CONTENT

revision = "2"
down_revision = "1"

PK = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_ROWS_AT_ONCE, _CHARACTERS_AT_ONCE = 2000, 8_000_000

_MEMORIES = sa.text("""
    SELECT m.pk, m.space, m.id, m.kind, m.seq, m.role, m.name, m.agent, m.created_at,
        m.fingerprint, s.name AS session, b.parts, b.metadata, b.text,
        (SELECT min(source) FROM sources WHERE derived = m.pk) AS source
    FROM memories m JOIN bodies b ON b.pk = m.pk LEFT JOIN sessions s ON s.pk = m.session
    WHERE m.pk BETWEEN :first AND :last
""")
_UPDATE = """
    UPDATE memories SET updated_at = :updated_at, origin = :origin, follows = :follows,
        content_hash = :content_hash, fingerprint = :fingerprint
    WHERE pk = :pk
"""
_CORRECTED = """
    INSERT INTO turn_tombstones (space, session_hash, seq, content_hash, follows, is_answer,
        created_at)
    VALUES (:space, :session_hash, :seq, :content_hash, :follows, :is_answer, :created_at)
"""


def upgrade() -> None:
    _add_columns()
    _add_tables()
    _add_profile_tables()
    secrets = {pk: identity.new_secret() for (pk,) in _rows("SELECT pk FROM spaces")}
    _each(
        "UPDATE spaces SET secrets = :secret WHERE pk = :pk",
        [{"pk": pk, "secret": secret} for pk, secret in secrets.items()],
    )
    _key_tombstones(secrets)
    _fill_memories(secrets)
    op.execute("""
        UPDATE sessions SET last_at =
            (SELECT max(created_at) FROM memories WHERE session = sessions.pk AND seq IS NOT NULL)
    """)
    _drop_empty_sessions()
    _clear_audit_targets()
    _add_indexes()


def _add_columns() -> None:
    def required(name: str, kind: Any, default: Any) -> sa.Column[Any]:
        return sa.Column(name, kind, nullable=False, server_default=default)

    for table, column in (
        ("spaces", required("profile", sa.Boolean, sa.true())),
        ("spaces", sa.Column("timezone", sa.Text)),
        ("spaces", required("secrets", sa.Text, "")),
        ("spaces", required("format_1_tombstones", sa.Boolean, sa.false())),
        ("sessions", sa.Column("last_at", sa.BigInteger)),
        ("sessions", required("resends", sa.Boolean, sa.false())),
        ("sessions", required("repeated_seq", sa.BigInteger, "0")),
        ("memories", required("updated_at", sa.BigInteger, "0")),
        ("memories", sa.Column("utc_offset", sa.Integer)),
        ("memories", sa.Column("oldest_source_at", sa.BigInteger)),
        ("memories", required("origin", sa.Text, "api")),
        ("memories", sa.Column("follows", sa.Text)),
        ("memories", sa.Column("content_hash", sa.BigInteger)),
        ("memories", sa.Column("original_size", sa.Integer)),
        ("memories", sa.Column("labelled", sa.Integer)),
    ):
        op.add_column(table, column)


def _add_tables() -> None:
    op.create_table(
        "originals",
        sa.Column("pk", PK, primary_key=True, autoincrement=False),
        sa.Column("message", sa.Text, nullable=False),
    )
    op.create_table(
        "rereads",
        sa.Column("session", sa.BigInteger, _deleted_with("sessions"), primary_key=True),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "turn_tombstones",
        sa.Column("space", sa.BigInteger, _deleted_with("spaces"), primary_key=True),
        sa.Column("session_hash", sa.BigInteger, primary_key=True),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("content_hash", sa.BigInteger, primary_key=True),
        sa.Column("id", sa.Text),
        sa.Column("follows", sa.Text),
        sa.Column("is_answer", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )


def _add_profile_tables() -> None:
    op.create_table(
        "requests",
        sa.Column("memory", sa.BigInteger, _deleted_with("memories"), primary_key=True),
        sa.Column("start", sa.Integer, primary_key=True),
        sa.Column("end", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "profile_lines",
        sa.Column("memory", sa.BigInteger, _deleted_with("memories"), primary_key=True),
        sa.Column("subtopic", sa.Text, primary_key=True),
        sa.Column("space", sa.BigInteger, nullable=False),
        sa.Column("start", sa.Integer, nullable=False),
        sa.Column("end", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("profile_lines_by_space", "profile_lines", ["space"])


def _add_indexes() -> None:
    def partial(name: str, table: str, column: str, *rest: str) -> None:
        where = sa.text(f"{column} IS NOT NULL")
        columns = ["space", column, *rest]
        op.create_index(name, table, columns, sqlite_where=where, postgresql_where=where)

    op.drop_index("memories_by_kind", "memories")
    op.create_index("memories_by_kind", "memories", ["space", "kind", "key", "superseded"])
    partial("memories_by_content", "memories", "content_hash", "session", "seq")
    partial("memories_by_follows", "memories", "follows")
    op.create_index("sessions_by_activity", "sessions", ["space", "last_at", "pk"])
    op.create_index(
        "turn_tombstones_by_content", "turn_tombstones", ["space", "content_hash", "created_at"]
    )
    op.create_index("turn_tombstones_by_id", "turn_tombstones", ["space", "id"])
    partial("turn_tombstones_by_follows", "turn_tombstones", "follows")


def _key_tombstones(secrets: dict[int, str]) -> None:
    op.execute("""
        UPDATE spaces SET format_1_tombstones = EXISTS (SELECT 1 FROM tombstones WHERE space = pk)
    """)
    plain = _rows("SELECT space, id_hash FROM tombstones")
    op.execute("DELETE FROM tombstones")
    _each(
        "INSERT INTO tombstones (space, id_hash) VALUES (:space, :id_hash)",
        [{"space": pk, "id_hash": identity.tombstone(secrets[pk], each)} for pk, each in plain],
    )


def _fill_memories(secrets: dict[int, str]) -> None:
    now = to_micros(utc_now())
    edits = _rows("""
        SELECT m.pk, max(a.at) FROM audit a JOIN spaces s ON s.name = a.space
            JOIN memories m ON m.space = s.pk AND m.id = a.target
        WHERE a.action = 'edit_memory' GROUP BY m.pk
    """)
    edited_at = dict(tuple(row) for row in edits)
    for batch in _batches():
        changes, reworded = [], []
        corrections: list[dict[str, Any]] = []
        for row in batch:
            draft, secret = _draft(row), secrets[row.space]
            changes.append(_new_columns(row, draft, secret))
            changes[-1]["updated_at"] = edited_at.get(row.pk, min(row.created_at, now))
            corrections += _correction(row, changes[-1], secret, edited=row.pk in edited_at)
            if draft.sources and format_1.was_reworded(draft):
                reworded.append({"pk": row.pk})
        _each(_UPDATE, changes)
        _each(_CORRECTED, corrections)
        _each("DELETE FROM sources WHERE derived = :pk", reworded)
    _hide_erased_ids()


def _batches() -> Iterator[Sequence[Any]]:
    """Read the memories in order, so few at a time that their texts fit in memory."""
    last = 0
    while sizes := _rows(
        f"SELECT pk, size FROM memories WHERE pk > {last} ORDER BY pk LIMIT {_ROWS_AT_ONCE}"
    ):
        first, room = sizes[0].pk, _CHARACTERS_AT_ONCE
        for pk, size in sizes:
            last, room = pk, room - size
            if room < 0:
                break
        yield op.get_bind().execute(_MEMORIES, {"first": first, "last": last}).all()


def _draft(row: Any) -> Draft:
    return Draft(
        **{name: getattr(row, name) for name in ("id", "kind", "session", "role", "name", "agent")},
        text=row.text,
        parts=parts_from_json(json.loads(row.parts)),
        metadata=json.loads(row.metadata),
        sources=(row.source,) if row.source else (),
    )


def _new_columns(row: Any, draft: Draft, secret: str) -> dict[str, Any]:
    spoken = row.role not in (None, "system", "developer")
    origin = format_1.origin(draft, otherwise="api")
    key = turn_key(draft, named=origin == "chat") if spoken else None
    return {
        "pk": row.pk,
        "origin": origin,
        "follows": format_1.follows(row.id, draft.metadata),
        "content_hash": identity.keyed(secret, key) if key else None,
        "fingerprint": identity.keyed(secret, row.fingerprint),
    }


def _correction(
    row: Any, columns: dict[str, Any], secret: str, *, edited: bool
) -> Iterator[dict[str, Any]]:
    """Yield a tombstone for a corrected turn's first words, which only a chat turn's id tells."""
    first_key = key_in_format_1_id(row.id)
    first = identity.keyed(secret, first_key) if first_key else ANY_CONTENT
    if columns["content_hash"] not in (None, first) and (first_key or edited):
        yield {
            "space": row.space,
            "session_hash": identity.keyed(secret, row.session),
            "seq": row.seq,
            "content_hash": first,
            "follows": columns["follows"],
            "is_answer": row.role == "assistant",
            "created_at": row.created_at,
        }


def _hide_erased_ids() -> None:
    """Put a random id in each `follows` that names an erased turn by a hash of its words."""
    orphans = _rows("""
        SELECT m.pk, m.follows, b.metadata FROM memories m JOIN bodies b ON b.pk = m.pk
        WHERE m.follows IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM memories o WHERE o.space = m.space AND o.id = m.follows)
    """)
    new_ids = {row.follows: new_id() for row in orphans}
    changes = []
    for pk, follows, metadata in orphans:
        tags = metadata_tags(shown_metadata(json.loads(metadata), new_ids[follows]))
        changes.append({"pk": pk, "follows": new_ids[follows], "tags": " ".join(tags)})
    _each("UPDATE memories SET follows = :follows, tags = :tags WHERE pk = :pk", changes)


def _drop_empty_sessions() -> None:
    """Delete the names that format 1 kept after their sessions' last turns had gone."""
    op.execute(
        "DELETE FROM sessions WHERE NOT EXISTS (SELECT 1 FROM memories WHERE session = sessions.pk)"
    )


def _clear_audit_targets() -> None:
    """Take the ids that are hashes of erased words out of the audit log."""
    entries = _rows("SELECT pk, target FROM audit WHERE action IN ('edit_memory', 'erase_memory')")
    hashes = [{"pk": pk} for pk, target in entries if key_in_format_1_id(target or "")]
    erased = _rows("SELECT pk, target FROM audit WHERE action = 'erase_session'")
    hashes += [{"pk": pk} for pk, name in erased if format_1.IMPORTED_SESSION.fullmatch(name or "")]
    _each("UPDATE audit SET target = NULL WHERE pk = :pk", hashes)


def _deleted_with(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.pk", ondelete="CASCADE")


def _rows(query: str) -> Sequence[Any]:
    return op.get_bind().execute(sa.text(query)).all()


def _each(statement: str, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        op.get_bind().execute(sa.text(statement), rows)
