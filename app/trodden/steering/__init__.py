"""Locks, pins, blocks and their audit trail."""
