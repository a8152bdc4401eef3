"""Spans that wait to become outcomes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "traces",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("spans", sa.Integer, nullable=False),
        sa.Column("due_at", sa.Double, index=True),
        sa.Column("keep_until", sa.Double, nullable=False, index=True),
        sa.Column("claimed", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("counted", sa.Text, nullable=False, server_default="{}"),
    )
    op.create_table(
        "spans",
        sa.Column("trace_id", sa.Text, sa.ForeignKey("traces.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("arrived_at", sa.Double, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
    )
