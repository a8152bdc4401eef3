"""Guided runs: leading an agent one step at a time."""
