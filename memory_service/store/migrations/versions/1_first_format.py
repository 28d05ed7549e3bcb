"""Format 1."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

PK = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("pk", PK, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("space", sa.Text(), nullable=True),
        sa.Column("target", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("pk"),
    )
    op.create_table(
        "bodies",
        sa.Column("pk", PK, autoincrement=False, nullable=False),
        sa.Column("parts", sa.Text(), nullable=False),
        sa.Column("metadata", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("pk"),
    )
    op.create_table(
        "facts",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "jobs",
        sa.Column("pk", PK, nullable=False),
        sa.Column("space", sa.BigInteger(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("subject", sa.BigInteger(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("cursor", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("failed", sa.Boolean(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("queued_at", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.Column("lease", sa.Text(), nullable=True),
        sa.Column("leased_until", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "jobs_by_lease",
        "jobs",
        ["lease"],
        unique=False,
        sqlite_where=sa.text("lease IS NOT NULL"),
        postgresql_where=sa.text("lease IS NOT NULL"),
    )
    op.create_index("jobs_in_turn", "jobs", ["task", "failed", "space", "pk"], unique=False)
    op.create_index("jobs_one_a_subject", "jobs", ["topic", "subject"], unique=True)
    op.create_table(
        "keys",
        sa.Column("pk", PK, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("secret_hash", sa.Text(), nullable=False),
        sa.Column("spaces", sa.Text(), nullable=False),
        sa.Column("read_only", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("id"),
        sa.UniqueConstraint("secret_hash"),
    )
    op.create_table(
        "spaces",
        sa.Column("pk", PK, nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("retention_days", sa.Float(), nullable=True),
        sa.Column("reviewer", sa.Boolean(), nullable=False),
        sa.Column("last_position", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("pk"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "idempotency_keys",
        sa.Column("space", sa.BigInteger(), nullable=False),
        sa.Column("key_hash", sa.Text(), nullable=False),
        sa.Column("ids_hash", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["space"], ["spaces.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("space", "key_hash"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sessions",
        sa.Column("pk", PK, nullable=False),
        sa.Column("space", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("last_seq", sa.BigInteger(), nullable=False),
        sa.Column("reviewed_seq", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["space"], ["spaces.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("sessions_by_name", "sessions", ["space", "name"], unique=True)
    op.create_index("sessions_in_order", "sessions", ["space", "pk"], unique=False)
    op.create_table(
        "tombstones",
        sa.Column("space", sa.BigInteger(), nullable=False),
        sa.Column("id_hash", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["space"], ["spaces.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("space", "id_hash"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "memories",
        sa.Column("pk", PK, nullable=False),
        sa.Column("space", sa.BigInteger(), nullable=False),
        sa.Column("session", sa.BigInteger(), nullable=True),
        sa.Column("seq", sa.BigInteger(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=True),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=True),
        sa.Column("superseded", sa.Boolean(), nullable=False),
        sa.Column("traits", sa.BigInteger(), nullable=True),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("digest", sa.BigInteger(), nullable=False),
        sa.Column("fingerprint", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=True),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("tags", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["session"],
            ["sessions.pk"],
        ),
        sa.ForeignKeyConstraint(
            ["space"],
            ["spaces.pk"],
        ),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("memories_by_age", "memories", ["space", "created_at"], unique=False)
    op.create_index(
        "memories_by_expiry",
        "memories",
        ["expires_at"],
        unique=False,
        sqlite_where=sa.text("expires_at IS NOT NULL"),
        postgresql_where=sa.text("expires_at IS NOT NULL"),
    )
    op.create_index("memories_by_id", "memories", ["space", "id"], unique=True)
    op.create_index("memories_by_kind", "memories", ["space", "kind", "key"], unique=False)
    op.create_index("memories_by_position", "memories", ["space", "position"], unique=False)
    op.create_index("memories_by_role", "memories", ["session", "role", "seq"], unique=False)
    op.create_index("memories_by_seq", "memories", ["session", "seq"], unique=True)
    op.create_table(
        "passages",
        sa.Column("memory", sa.BigInteger(), nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("end", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["memory"], ["memories.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("memory", "start"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sources",
        sa.Column("derived", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("space", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["derived"], ["memories.pk"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("derived", "source"),
    )
    op.create_index("sources_by_source", "sources", ["space", "source"], unique=False)
