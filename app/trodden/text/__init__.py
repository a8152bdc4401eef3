"""Turning the text of a request into the features that are stored."""
