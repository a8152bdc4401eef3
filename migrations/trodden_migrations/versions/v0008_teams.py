"""The tasks of keys, blocks and traces, and sessions that can be ended."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for table in ("keys", "blocks", "audit", "traces"):
        op.add_column(table, sa.Column("tasks", sa.Text))
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("key_digest", sa.Text, nullable=False, index=True),
        sa.Column("expires_at", sa.Double, nullable=False, index=True),
    )
    # SQLite cannot add to a primary key.
    line = ("source", "task", "reason", "subject")
    tallies = op.get_bind().execute(sa.text("SELECT * FROM trace_tallies")).mappings().all()
    op.drop_table("trace_tallies")
    remade = op.create_table(
        "trace_tallies",
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Text, primary_key=True) for name in (*line, "sender")),
        sa.Column("amount", sa.BigInteger, nullable=False),
        sa.Column("last_at", sa.Double, nullable=False),
    )
    op.bulk_insert(remade, [{**row, "sender": ""} for row in tallies])
