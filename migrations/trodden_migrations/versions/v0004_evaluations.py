"""The dashboard's latest evaluation of each task."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    task_id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "evaluations",
        sa.Column("task_id", task_id, sa.ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("progress", sa.Double),
        sa.Column("touched_at", sa.Double, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("report", sa.Text),
        sa.Column("reported_at", sa.Double),
    )
