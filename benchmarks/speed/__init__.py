"""Requests a second and latency, beside peers on the same machine."""
