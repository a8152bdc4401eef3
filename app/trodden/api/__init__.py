"""The HTTP API, a file for each feature."""
