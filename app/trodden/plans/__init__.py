"""Fragility analysis: how likely a plan is to work, and how to make it sturdier."""
