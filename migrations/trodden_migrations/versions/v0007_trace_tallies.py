"""What became of each source's spans."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("traces", sa.Column("tallied", sa.Text, nullable=False, server_default="{}"))
    op.create_table(
        "trace_tallies",
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("source", "task", "reason", "subject")),
        sa.Column("amount", sa.BigInteger, nullable=False),
        sa.Column("last_at", sa.Double, nullable=False),
    )
