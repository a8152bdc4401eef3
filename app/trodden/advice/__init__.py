"""Advice for agents that make their path up as they go."""
