"""Learners' checkpoints, and the stamps by which workers find the tasks that have changed."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    task_id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "checkpoints",
        sa.Column("task_id", task_id, sa.ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("learner", sa.Text, primary_key=True),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("as_of", sa.BigInteger, nullable=False),
        sa.Column("params", sa.Text, nullable=False),
        sa.Column("state", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "changes",
        sa.Column("task_id", task_id, primary_key=True, autoincrement=False),
        sa.Column("stamp", sa.BigInteger, nullable=False, index=True),
    )
    # Triggers, so that the writes of a replica that is not upgraded yet are stamped too.
    stamp = "INSERT INTO changes VALUES (OLD.id, {0}) ON CONFLICT (task_id) DO UPDATE SET stamp = {0}"
    if op.get_bind().dialect.name == "postgresql":
        body = f"BEGIN {stamp.format('txid_current()')}; RETURN NULL; END"
        op.execute(f"CREATE FUNCTION stamp_task() RETURNS trigger LANGUAGE plpgsql AS '{body}'")
        op.execute(
            "CREATE TRIGGER stamp AFTER UPDATE OR DELETE ON tasks FOR EACH ROW EXECUTE FUNCTION stamp_task()"
        )
    else:
        body = stamp.format("(SELECT coalesce(max(stamp), 0) + 1 FROM changes)")
        for event in ("update", "delete"):
            op.execute(f"CREATE TRIGGER stamp_{event} AFTER {event} ON tasks BEGIN {body}; END")
