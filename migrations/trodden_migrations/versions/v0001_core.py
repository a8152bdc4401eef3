"""Tasks, their logs, and what all tasks share."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
SortedText = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _task_key() -> sa.Column[int]:
    return sa.Column("task_id", Id, sa.ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "tasks",
        sa.Column("id", Id, primary_key=True),
        sa.Column("name", SortedText, nullable=False, unique=True),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("outcomes", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("settings", sa.Text, nullable=False, server_default="{}"),
        sa.Column("lock", sa.Text),
        sa.Column("lock_expires_at", sa.Double, index=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "log",
        _task_key(),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("outcome_id", SortedText),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("corrected", sa.Text),
        sa.Column("retracted", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_index("ix_log_outcome_id", "log", ["task_id", "outcome_id"], unique=True)
    op.create_table(
        "snapshots",
        _task_key(),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("format", sa.Integer, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("state", sa.LargeBinary, nullable=False),
    )
    op.create_table("suggestions", _task_key(), sa.Column("counts", sa.Text, nullable=False))
    op.create_table(
        "audit",
        sa.Column("id", Id, primary_key=True),
        sa.Column("task_id", Id, sa.ForeignKey("tasks.id", ondelete="CASCADE"), index=True),
        sa.Column("task", sa.Text),
        sa.Column("step", sa.Text, index=True),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("detail", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "blocks",
        sa.Column("id", Id, primary_key=True),
        sa.Column("step", sa.Text, nullable=False),
        sa.Column("since", sa.Double, nullable=False),
        sa.Column("until", sa.Double),
        sa.Column("ended", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
    )
    op.create_table(
        "keys",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("revoked_at", sa.Double),
    )
    service = op.create_table(
        "service",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("secret", sa.LargeBinary, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(service, [{"id": 1, "secret": secrets.token_bytes(32), "version": 0}])
