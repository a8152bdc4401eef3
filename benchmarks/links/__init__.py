"""Linked tasks: the published experiments, and what a link is worth to a new task."""
