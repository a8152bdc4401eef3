"""Removing data: erasing users and runs, and trimming outcomes that are past their time."""
