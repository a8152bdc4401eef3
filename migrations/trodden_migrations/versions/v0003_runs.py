"""Guided runs, with their steps and milestones."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "runs",
        sa.Column("number", Id, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("task_id", Id, sa.ForeignKey("tasks.id", ondelete="CASCADE"), nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("due_at", sa.Double, nullable=False, index=True),
        sa.Column("brief", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Index("ix_runs_task", "task_id", "number"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "run_events",
        sa.Column("run", Id, sa.ForeignKey("runs.number", ondelete="CASCADE"), primary_key=True),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("key", sa.Text),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Index("ix_run_events_key", "run", "kind", "key", unique=True),
    )
