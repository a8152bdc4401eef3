"""Reporting, correcting and listing outcomes."""
