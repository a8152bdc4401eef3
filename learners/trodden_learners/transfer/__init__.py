"""Linked beliefs: how a task borrows from the tasks that it listens to. See docs/links.md."""
