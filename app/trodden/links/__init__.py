"""Linked tasks: a task that listens to its neighbours."""
