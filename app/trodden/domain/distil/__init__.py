"""Distilling a tool's raw output to the few facts that matter. No model, no I/O, and linear time."""
