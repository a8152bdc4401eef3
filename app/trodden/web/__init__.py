"""The HTTP application: what every request passes through."""
