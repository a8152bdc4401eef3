"""Runs on the connection that the caller has opened and locked.

On SQLite, foreign keys are on, so a batch operation that rebuilds `tasks` would delete every task's log.
Change that table only in ways that ALTER TABLE can.
"""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()
