"""Choosing a path."""
