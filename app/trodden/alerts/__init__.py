"""Alerts: what is wrong with a task, kept until it is mended, and told to webhooks."""
