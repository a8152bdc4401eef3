"""What the API and the dashboard share: callers, roles, bodies and errors."""
