from sqlalchemy import Column, Double, ForeignKey, Index, Integer, Table, Text

from trodden.storage.tables import Id, metadata

# A change is written only if `version` is still what it was when the run was read.
runs = Table(
    "runs",
    metadata,
    Column("number", Id, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("task_id", Id, ForeignKey("tasks.id", ondelete="CASCADE"), nullable=False),
    Column("version", Integer, nullable=False),
    Column("status", Text, nullable=False),
    # When upkeep must next look at it: to report what it owes, to expire it, or to remove it.
    Column("due_at", Double, nullable=False, index=True),
    Column("brief", Text, nullable=False),
    Column("state", Text, nullable=False),
    Index("ix_runs_task", "task_id", "number"),
    sqlite_autoincrement=True,
)

# Steps and milestones, each with the answer that it was given.
run_events = Table(
    "run_events",
    metadata,
    Column("run", Id, ForeignKey("runs.number", ondelete="CASCADE"), primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("key", Text),
    Column("digest", Text, nullable=False),
    Column("body", Text, nullable=False),
    Index("ix_run_events_key", "run", "kind", "key", unique=True),
)
