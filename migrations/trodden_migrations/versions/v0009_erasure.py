"""Finding outcomes by their fields, erasing them, and trimming the log."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

# A damaged row has no fields. Postgres cannot read a document that holds a NUL.
FIELD_ON_POSTGRES = r"""
CREATE FUNCTION outcome_field(body text, field text) RETURNS text IMMUTABLE STRICT LANGUAGE plpgsql AS $$
BEGIN
    RETURN replace(body, E'\\u0000', E'\\u0001')::json ->> field;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$
"""
BODY = "coalesce(corrected, body)"


def upgrade() -> None:
    _index_the_log()
    number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

    def task_key() -> sa.Column[int]:
        return sa.Column("task_id", number, sa.ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True)

    op.add_column("tasks", sa.Column("retain_days", sa.Double))
    op.add_column("tasks", sa.Column("rewritten", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("tasks", sa.Column("trimming", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_table(
        "erasures",
        sa.Column("id", number, primary_key=True),
        sa.Column("digest", sa.BigInteger, nullable=False, index=True),
        sa.Column("tasks", sa.Text),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("due_at", sa.Double, index=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("outcomes", "runs", "traces")),
    )
    op.create_table(
        "spent_ids",
        task_key(),
        sa.Column("digest", sa.BigInteger, primary_key=True),
        sa.Column("until", sa.Double, index=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "bases",
        task_key(),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("format", sa.Integer, nullable=False),
        sa.Column("state", sa.LargeBinary, nullable=False),
    )


def _index_the_log() -> None:
    """The database fills these columns, so they hold for a replica that is not upgraded yet, too."""
    if op.get_bind().dialect.name == "postgresql":
        op.execute(FIELD_ON_POSTGRES)

        def column(name: str, kind: str, value: str = "{}") -> str:
            found = value.format(f"outcome_field({BODY}, '{name}')")
            present = f"""outcome_id IS NOT NULL AND strpos({BODY}, '"{name}"') > 0"""
            return f'ADD COLUMN "{name}" {kind} GENERATED ALWAYS AS (CASE WHEN {present} THEN {found} END)'

        text = 'text COLLATE "C"'
        columns = [column("user", text), column("job", text), column("at", text, "rtrim({}, 'Z')")]
        columns.append(column("success", "boolean", "{} = 'true'"))
        # In one statement, so that the table is rewritten once.
        op.execute("ALTER TABLE log " + ", ".join(f"{each} STORED" for each in columns))
    else:
        for name in ("user", "job", "at", "success"):
            found = f"json_extract({BODY}, '$.{name}')"
            found = f"rtrim({found}, 'Z')" if name == "at" else found
            op.execute(
                f"ALTER TABLE log ADD COLUMN {name} {'BOOLEAN' if name == 'success' else 'TEXT'} "
                f"GENERATED ALWAYS AS (CASE WHEN outcome_id IS NOT NULL AND json_valid({BODY}) "
                f"THEN {found} END) VIRTUAL"
            )
    for name, columns, where in (
        ("user", ["user", "seq"], '"user" IS NOT NULL'),
        ("job", ["job", "seq"], "job IS NOT NULL"),
        ("at", ["at"], "outcome_id IS NOT NULL"),
        ("corrections", ["seq"], "kind = 'correction'"),
    ):
        partial = sa.text(where)
        op.create_index(
            f"ix_log_{name}", "log", ["task_id", *columns], sqlite_where=partial, postgresql_where=partial
        )
