"""The one place where a worker's parts are wired together."""
