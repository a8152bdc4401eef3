"""Advice in the middle of an open-ended run: what to do now, and how likely the run is to end well."""
