"""Advice for open-ended runs, followed from nothing in a simulated job."""
