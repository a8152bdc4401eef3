"""Where spans wait for the rest of their run."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, Table, Text, false

from trodden.storage.tables import metadata

traces = Table(
    "traces",
    metadata,
    Column("id", Text, primary_key=True),
    # How many it has. It only rises, so it also tells a worker whether more came while it counted.
    Column("spans", Integer, nullable=False),
    # When to look at it next; null when all that it holds has been dealt with.
    Column("due_at", Double, index=True),
    Column("keep_until", Double, nullable=False, index=True),
    # A worker is counting it, or died doing so.
    Column("claimed", Boolean, nullable=False, server_default=false()),
    # The outcomes made of it so far, by id, for late spans to be compared with.
    Column("counted", Text, nullable=False, server_default="{}"),
)

spans = Table(
    "spans",
    metadata,
    Column("trace_id", Text, ForeignKey("traces.id", ondelete="CASCADE"), primary_key=True),
    Column("id", Text, primary_key=True),
    Column("arrived_at", Double, nullable=False),
    Column("body", Text, nullable=False),
)
