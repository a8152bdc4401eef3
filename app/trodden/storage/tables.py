"""The schema. JSON is kept as text, which both databases return exactly as written."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    FetchedValue,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

metadata = MetaData()

# Only INTEGER counts itself up in SQLite.
Id = BigInteger().with_variant(Integer(), "sqlite")
# Byte order, so that lists page alike everywhere.
SortedText = Text().with_variant(Text(collation="C"), "postgresql")


def task_key() -> Column[int]:
    return Column("task_id", Id, ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True)


def log_index(name: str, where: str, *columns: str) -> Index:
    return Index(
        f"ix_log_{name}", "task_id", *columns, sqlite_where=text(where), postgresql_where=text(where)
    )


# A writer takes the row's lock by raising `seq`, so a task's log has no gaps and commits in order.
# The other columns repeat what the log adds up to, for lists and for checks inside a transaction.
tasks = Table(
    "tasks",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", SortedText, nullable=False, unique=True),
    Column("seq", BigInteger, nullable=False),
    Column("outcomes", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("settings", Text, nullable=False, server_default="{}"),
    Column("lock", Text),
    Column("lock_expires_at", Double, index=True),
    Column("retain_days", Double),
    # The `seq` of its last entry of the kind "rewrite".
    Column("rewritten", BigInteger, nullable=False, server_default="0"),
    # Outcomes have expired, and the base may have yet to take them in.
    Column("trimming", Boolean, nullable=False, server_default=false()),
    # A task made again under its old name must not be taken for the old one.
    sqlite_autoincrement=True,
)

# Kept by triggers on `tasks`. A row outlives its task, which is how workers learn of the deletion.
changes = Table(
    "changes",
    metadata,
    Column("task_id", Id, primary_key=True, autoincrement=False),
    Column("stamp", BigInteger, nullable=False, index=True),
)

# Only `rewrites` changes `kind` and `body`. An outcome's other columns say where its corrections left it.
log = Table(
    "log",
    metadata,
    task_key(),
    Column("seq", BigInteger, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("outcome_id", SortedText),
    Column("body", Text, nullable=False),
    Column("corrected", Text),
    Column("retracted", Boolean, nullable=False, server_default=false()),
    # The database reads these out of the outcome as it stands. `at` lacks its "Z", so that it sorts.
    *(Column(name, SortedText, FetchedValue()) for name in ("user", "job", "at")),
    Column("success", Boolean, FetchedValue()),
    Index("ix_log_outcome_id", "task_id", "outcome_id", unique=True),
    log_index("user", '"user" IS NOT NULL', "user", "seq"),
    log_index("job", "job IS NOT NULL", "job", "seq"),
    log_index("at", "outcome_id IS NOT NULL", "at"),
    log_index("corrections", "kind = 'correction'", "seq"),
)

# What stands in for the log up to `seq`, which is gone.
bases = Table(
    "bases",
    metadata,
    task_key(),
    Column("seq", BigInteger, nullable=False),
    Column("format", Integer, nullable=False),
    Column("state", LargeBinary, nullable=False),
)

# Digests of the ids of outcomes that are gone. Those that were erased have no `until`.
spent_ids = Table(
    "spent_ids",
    metadata,
    task_key(),
    Column("digest", BigInteger, primary_key=True),
    Column("until", Double, index=True),
    sqlite_with_rowid=False,
)

erasures = Table(
    "erasures",
    metadata,
    Column("id", Id, primary_key=True),
    # Of the user's name.
    Column("digest", BigInteger, nullable=False, index=True),
    # Null for every task.
    Column("tasks", Text),
    Column("at", Double, nullable=False),
    Column("actor", Text, nullable=False),
    # Both null once it is done. Until then, another worker takes it up at `due_at`.
    Column("name", Text),
    Column("due_at", Double, index=True),
    *(Column(name, BigInteger, nullable=False) for name in ("outcomes", "runs", "traces")),
)

snapshots = Table(
    "snapshots",
    metadata,
    task_key(),
    Column("seq", BigInteger, nullable=False),
    Column("format", Integer, nullable=False),
    Column("summary", Text, nullable=False),
    Column("state", LargeBinary, nullable=False),
)

# A learner's state after the outcomes up to `seq`, as they stood when the log ended at `as_of`.
checkpoints = Table(
    "checkpoints",
    metadata,
    task_key(),
    Column("learner", Text, primary_key=True),
    Column("seq", BigInteger, primary_key=True),
    Column("as_of", BigInteger, nullable=False),
    Column("params", Text, nullable=False),
    Column("state", LargeBinary, nullable=False),
)

# How often each path was recommended, to notice decisions whose outcomes never come.
suggestions = Table("suggestions", metadata, task_key(), Column("counts", Text, nullable=False))

audit = Table(
    "audit",
    metadata,
    Column("id", Id, primary_key=True),
    Column("task_id", Id, ForeignKey("tasks.id", ondelete="CASCADE"), index=True),
    Column("task", Text),
    Column("step", Text, index=True),
    Column("action", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("reason", Text),
    Column("detail", Text, nullable=False),
    # The scope of an entry that has no task. Here and below, a JSON list of patterns, or null for every task.
    Column("tasks", Text),
    sqlite_autoincrement=True,
)

# Ended blocks stay, since an outcome from the outage may be reported after it.
blocks = Table(
    "blocks",
    metadata,
    Column("id", Id, primary_key=True),
    Column("step", Text, nullable=False),
    Column("since", Double, nullable=False),
    Column("until", Double),
    Column("ended", Boolean, nullable=False, server_default=false()),
    Column("actor", Text, nullable=False),
    Column("reason", Text),
    Column("tasks", Text),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("name", Text),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
    Column("tasks", Text),
)

# Of the dashboard. Only the browser has the cookie that `digest` is of.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("key_digest", Text, nullable=False, index=True),
    Column("expires_at", Double, nullable=False, index=True),
)

# One row. `version` rises with every change to blocks or keys.
service = Table(
    "service",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("secret", LargeBinary, nullable=False),
    Column("version", BigInteger, nullable=False),
)

# A change is written only if `version` is still what it was when the run was read.
runs = Table(
    "runs",
    metadata,
    Column("number", Id, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("task_id", Id, ForeignKey("tasks.id", ondelete="CASCADE"), nullable=False),
    Column("version", Integer, nullable=False),
    Column("status", Text, nullable=False),
    # When a background job must next look at it: to report what it owes, to expire it, or to remove it.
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
    # What it has added to `trace_tallies`, and on which day.
    Column("tallied", Text, nullable=False, server_default="{}"),
    # The scope of the key that sent it.
    Column("tasks", Text),
)

# The task is a name, since one whose runs were all left out has no row. It is empty where it is not known.
trace_tallies = Table(
    "trace_tallies",
    metadata,
    Column("day", Integer, primary_key=True, autoincrement=False),
    *(Column(name, Text, primary_key=True) for name in ("source", "task", "reason", "subject")),
    # The scope of the key that sent the spans; empty for every task.
    Column("sender", Text, primary_key=True),
    Column("amount", BigInteger, nullable=False),
    Column("last_at", Double, nullable=False),
)

spans = Table(
    "spans",
    metadata,
    Column("trace_id", Text, ForeignKey("traces.id", ondelete="CASCADE"), primary_key=True),
    Column("id", Text, primary_key=True),
    Column("arrived_at", Double, nullable=False),
    Column("body", Text, nullable=False),
)

evaluations = Table(
    "evaluations",
    metadata,
    task_key(),
    # Null unless one is under way. The last report stays until the next is done.
    Column("progress", Double),
    Column("touched_at", Double, nullable=False),
    Column("error", Text),
    Column("report", Text),
    Column("reported_at", Double),
)

alerts = Table(
    "alerts",
    metadata,
    Column("number", Id, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("task_id", Id, ForeignKey("tasks.id", ondelete="CASCADE"), nullable=False),
    # Null once a later alert has the same one.
    Column("subject", Text),
    Column("incident", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("step", Text),
    Column("path", Text),
    Column("detail", Text, nullable=False),
    Column("basis", Text, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("since", Double, nullable=False),
    Column("resolved_at", Double),
    # Null while it is open.
    Column("resolution", Text, index=True),
    Column("standing", Boolean, nullable=False),
    Index("ix_alerts_subject", "task_id", "subject", unique=True),
    sqlite_autoincrement=True,
)

# A row goes once its webhook has taken it.
alert_messages = Table(
    "alert_messages",
    metadata,
    Column("number", Id, primary_key=True),
    Column("alert", Id, ForeignKey("alerts.number", ondelete="CASCADE"), nullable=False, index=True),
    Column("task_id", Id, ForeignKey("tasks.id", ondelete="CASCADE"), nullable=False),
    # A digest of the webhook's URL.
    Column("target", Text, nullable=False),
    Column("incident", Text, nullable=False),
    # "open", or the alert's resolution.
    Column("state", Text, nullable=False),
    Column("still_open", Integer, nullable=False),
    Column("made_at", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    # Null until a worker first claims it.
    Column("message", Text),
    Column("attempts", Integer, nullable=False),
    sqlite_autoincrement=True,
)

sent_forms = Table(
    "sent_forms",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("at", Double, nullable=False, index=True),
    # The address that it redirected to. Null while it is being acted on.
    Column("led_to", Text),
)
