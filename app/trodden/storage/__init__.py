"""The database: one schema for SQLite and Postgres."""
