"""Alerts, and their messages to webhooks."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "alerts",
        sa.Column("number", id, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("task_id", id, sa.ForeignKey("tasks.id", ondelete="CASCADE"), nullable=False),
        sa.Column("subject", sa.Text),
        sa.Column("incident", sa.Text, nullable=False, index=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("step", sa.Text),
        sa.Column("path", sa.Text),
        sa.Column("detail", sa.Text, nullable=False),
        sa.Column("basis", sa.Text, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("since", sa.Double, nullable=False),
        sa.Column("resolved_at", sa.Double),
        sa.Column("resolution", sa.Text, index=True),
        sa.Column("standing", sa.Boolean, nullable=False),
        sa.Index("ix_alerts_subject", "task_id", "subject", unique=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "alert_messages",
        sa.Column("number", id, primary_key=True),
        sa.Column(
            "alert", id, sa.ForeignKey("alerts.number", ondelete="CASCADE"), nullable=False, index=True
        ),
        sa.Column("task_id", id, sa.ForeignKey("tasks.id", ondelete="CASCADE"), nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("incident", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("still_open", sa.Integer, nullable=False),
        sa.Column("made_at", sa.Double, nullable=False),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.Column("message", sa.Text),
        sa.Column("attempts", sa.Integer, nullable=False),
        sqlite_autoincrement=True,
    )
