"""Linked tasks: chains and rings, and what a link is worth to a new task and in an outage."""
