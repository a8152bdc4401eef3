"""Alembic migrations. The server runs them when it starts."""
