"""The tables of the record. A change here needs a migration; a test checks that the two agree."""

from datetime import datetime

import sqlalchemy as sa

from memory_service.domain.times import from_micros, to_micros

metadata = sa.MetaData()

# SQLite only treats a column as the rowid if its type is spelled INTEGER.
Pk = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class Instant(sa.TypeDecorator[datetime]):
    """A time stored as microseconds since 1970, which both databases compare alike."""

    impl = sa.BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else to_micros(value)

    def process_result_value(self, value: int | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else from_micros(value)


def _deleted_with(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.pk", ondelete="CASCADE")


def _partial_index(name: str, condition: str, *columns: str) -> sa.Index:
    where = sa.text(condition)
    return sa.Index(name, *columns, sqlite_where=where, postgresql_where=where)


spaces = sa.Table(
    "spaces",
    metadata,
    sa.Column("pk", Pk, primary_key=True),
    sa.Column("name", sa.Text, unique=True),  # null once erased, until its rows are gone
    sa.Column("retention_days", sa.Float),
    sa.Column("reviewer", sa.Boolean, nullable=False, default=False),
    sa.Column("last_position", sa.BigInteger, nullable=False, default=0),
    sa.Column("profile", sa.Boolean, nullable=False, default=True),
    sa.Column("timezone", sa.Text),
    sa.Column("secrets", sa.Text, nullable=False),  # separated by spaces; see `identity.py`
    # Whether it may hold tombstones of chat turns whose ids were hashes of their words.
    sa.Column("format_1_tombstones", sa.Boolean, nullable=False, default=False),
    sqlite_autoincrement=True,
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("pk", Pk, primary_key=True),
    sa.Column("space", sa.BigInteger, _deleted_with("spaces"), nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("last_seq", sa.BigInteger, nullable=False, default=0),
    sa.Column("reviewed_seq", sa.BigInteger, nullable=False, default=0),
    sa.Column("last_at", Instant),  # the latest `created_at` of its turns
    # What the chat routes have learnt about it; see `service/chat/alignment.py`.
    sa.Column("resends", sa.Boolean, nullable=False, default=False),
    sa.Column("repeated_seq", sa.BigInteger, nullable=False, default=0),
    sa.Index("sessions_by_activity", "space", "last_at", "pk"),
    sa.Index("sessions_by_name", "space", "name", unique=True),
    sa.Index("sessions_in_order", "space", "pk"),
    sqlite_autoincrement=True,
)

memories = sa.Table(
    "memories",
    metadata,
    sa.Column("pk", Pk, primary_key=True),
    sa.Column("space", sa.BigInteger, sa.ForeignKey("spaces.pk"), nullable=False),
    sa.Column("session", sa.BigInteger, sa.ForeignKey("sessions.pk")),
    sa.Column("seq", sa.BigInteger),  # messages only
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("role", sa.Text),
    sa.Column("name", sa.Text),
    sa.Column("created_at", Instant, nullable=False),
    sa.Column("expires_at", Instant),
    sa.Column("superseded", sa.Boolean, nullable=False),
    sa.Column("traits", sa.BigInteger),  # null until a passage of it has been indexed
    sa.Column("size", sa.Integer, nullable=False),  # of the text, in characters
    sa.Column("digest", sa.BigInteger, nullable=False),  # of the text, for spotting repeats
    sa.Column("fingerprint", sa.BigInteger, nullable=False),  # keyed; of it as first written
    sa.Column("position", sa.BigInteger, nullable=False),  # in its space; an edit keeps it
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("agent", sa.Text),
    sa.Column("key", sa.Text),
    sa.Column("tags", sa.Text, nullable=False),  # hashes of the metadata, for filters
    sa.Column("updated_at", Instant, nullable=False),
    sa.Column("utc_offset", sa.Integer),  # the writer's, in minutes
    sa.Column("oldest_source_at", Instant),  # retention hides a model's text with its first source
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("follows", sa.Text),  # the id of the turn before it, unless that is the last `seq`
    sa.Column("content_hash", sa.BigInteger),  # keyed; what a resent turn is recognised by
    sa.Column("original_size", sa.Integer),  # null unless it has a row in `originals`
    sa.Column("labelled", sa.Integer),  # the version of the heads that found its `requests`
    sa.Index("memories_by_id", "space", "id", unique=True),
    sa.Index("memories_by_seq", "session", "seq", unique=True),
    sa.Index("memories_by_role", "session", "role", "seq"),
    sa.Index("memories_by_position", "space", "position"),
    sa.Index("memories_by_age", "space", "created_at"),
    sa.Index("memories_by_kind", "space", "kind", "key", "superseded"),
    _partial_index(
        "memories_by_content", "content_hash IS NOT NULL", "space", "content_hash", "session", "seq"
    ),
    _partial_index("memories_by_follows", "follows IS NOT NULL", "space", "follows"),
    _partial_index("memories_by_expiry", "expires_at IS NOT NULL", "expires_at"),
    sqlite_autoincrement=True,
)

# A memory's words, under the same pk. Only `bodies.py` writes here: see there for why it has no
# foreign key and no index.
bodies = sa.Table(
    "bodies",
    metadata,
    sa.Column("pk", Pk, primary_key=True, autoincrement=False),
    sa.Column("parts", sa.Text, nullable=False),  # JSON
    sa.Column("metadata", sa.Text, nullable=False),  # JSON
    sa.Column("text", sa.Text, nullable=False),
)

# A message as it was sent, under the same pk. Like `bodies`, it is only appended to.
originals = sa.Table(
    "originals",
    metadata,
    sa.Column("pk", Pk, primary_key=True, autoincrement=False),
    sa.Column("message", sa.Text, nullable=False),  # JSON
)

passages = sa.Table(
    "passages",
    metadata,
    sa.Column("memory", sa.BigInteger, _deleted_with("memories"), primary_key=True),
    sa.Column("start", sa.Integer, primary_key=True),
    sa.Column("end", sa.Integer, nullable=False),
    sqlite_with_rowid=False,
)

# A span of a user's turn that is left out when the turn is quoted.
requests = sa.Table(
    "requests",
    metadata,
    sa.Column("memory", sa.BigInteger, _deleted_with("memories"), primary_key=True),
    sa.Column("start", sa.Integer, primary_key=True),
    sa.Column("end", sa.Integer, nullable=False),
    sqlite_with_rowid=False,
)

# A standing preference, as a span of the turn that said it.
profile_lines = sa.Table(
    "profile_lines",
    metadata,
    sa.Column("memory", sa.BigInteger, _deleted_with("memories"), primary_key=True),
    sa.Column("subtopic", sa.Text, primary_key=True),
    sa.Column("space", sa.BigInteger, nullable=False),
    sa.Column("start", sa.Integer, nullable=False),
    sa.Column("end", sa.Integer, nullable=False),
    sa.Index("profile_lines_by_space", "space"),
    sqlite_with_rowid=False,
)

# What a model wrote from which memories. `source` is an id, which outlives an edit of metadata.
sources = sa.Table(
    "sources",
    metadata,
    sa.Column("derived", sa.BigInteger, _deleted_with("memories"), primary_key=True),
    sa.Column("source", sa.Text, primary_key=True),
    sa.Column("space", sa.BigInteger, nullable=False),
    sa.Index("sources_by_source", "space", "source"),
)

# Turns that the reviewer is to read again, because what it wrote from them was erased.
rereads = sa.Table(
    "rereads",
    metadata,
    sa.Column("session", sa.BigInteger, _deleted_with("sessions"), primary_key=True),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# A keyed hash of each erased id.
tombstones = sa.Table(
    "tombstones",
    metadata,
    sa.Column("space", sa.BigInteger, _deleted_with("spaces"), primary_key=True),
    sa.Column("id_hash", sa.Text, primary_key=True),
    sqlite_with_rowid=False,
)

# Where an erased or corrected turn stood, and a keyed hash of what it said.
turn_tombstones = sa.Table(
    "turn_tombstones",
    metadata,
    sa.Column("space", sa.BigInteger, _deleted_with("spaces"), primary_key=True),
    sa.Column("session_hash", sa.BigInteger, primary_key=True),  # keyed, of the session's name
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("content_hash", sa.BigInteger, primary_key=True),
    sa.Column("id", sa.Text),  # random, for `follows` to name; null if the turn was corrected
    sa.Column("follows", sa.Text),
    sa.Column("is_answer", sa.Boolean, nullable=False),
    sa.Column("created_at", Instant, nullable=False),
    sa.Index("turn_tombstones_by_content", "space", "content_hash", "created_at"),
    sa.Index("turn_tombstones_by_id", "space", "id"),
    _partial_index("turn_tombstones_by_follows", "follows IS NOT NULL", "space", "follows"),
    sqlite_with_rowid=False,
)

idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    sa.Column("space", sa.BigInteger, _deleted_with("spaces"), primary_key=True),
    sa.Column("key_hash", sa.Text, primary_key=True),
    sa.Column("ids_hash", sa.Text, nullable=False),
    sqlite_with_rowid=False,
)

# No foreign keys: a job outlives its subject, in order to clean up after it.
jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("pk", Pk, primary_key=True),
    sa.Column("space", sa.BigInteger, nullable=False),
    sa.Column("topic", sa.Text, nullable=False),
    sa.Column("subject", sa.BigInteger, nullable=False),
    sa.Column("task", sa.Text, nullable=False),
    sa.Column("cursor", sa.BigInteger, nullable=False, default=0),
    sa.Column("version", sa.BigInteger, nullable=False, default=0),
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    sa.Column("failed", sa.Boolean, nullable=False, default=False),
    sa.Column("error", sa.Text),
    sa.Column("queued_at", Instant, nullable=False),
    sa.Column("due_at", Instant, nullable=False),
    sa.Column("lease", sa.Text),
    sa.Column("leased_until", Instant),  # when it was last renewed; only its changing matters
    sa.Index("jobs_one_a_subject", "topic", "subject", unique=True),
    sa.Index("jobs_in_turn", "task", "failed", "space", "pk"),
    _partial_index("jobs_by_lease", "lease IS NOT NULL", "lease"),
    sqlite_autoincrement=True,
)

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("pk", Pk, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("secret_hash", sa.Text, nullable=False, unique=True),
    sa.Column("spaces", sa.Text, nullable=False),
    sa.Column("read_only", sa.Boolean, nullable=False),
    sa.Column("created_at", Instant, nullable=False),
    sa.Column("revoked_at", Instant),
)

audit = sa.Table(
    "audit",
    metadata,
    sa.Column("pk", Pk, primary_key=True),
    sa.Column("at", Instant, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("space", sa.Text),
    sa.Column("target", sa.Text),
)

facts = sa.Table(
    "facts",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)
