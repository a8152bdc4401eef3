"""Bringing a database up to this release's schema."""

import threading
from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, text

from trodden.storage.engines import SetupError

_ADVISORY_LOCK = int.from_bytes(b"trodden")
# Alembic keeps its context in module state.
_in_this_process = threading.Lock()


def migrate(connection: Connection, target: str = "head") -> None:
    """Safe when several servers start at once. On SQLite, the write transaction is the lock."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _ADVISORY_LOCK})
        connection.execute(text("SET LOCAL lock_timeout = '30s'"))
    config = Config()
    config.set_main_option("script_location", str(files("trodden_migrations")).replace("%", "%%"))
    config.attributes["connection"] = connection
    with _in_this_process:
        current = MigrationContext.configure(connection).get_current_revision()
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if current is not None and current not in known:
            raise SetupError(
                f"The database has schema {current!r}, from a newer Trodden or another program. "
                "Upgrade Trodden, or give it a database of its own."
            )
        command.upgrade(config, target)
