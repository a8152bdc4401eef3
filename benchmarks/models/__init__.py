"""Choosing between language models, on tables in which every model answered every prompt."""
