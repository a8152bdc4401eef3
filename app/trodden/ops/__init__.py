"""Health, metrics, logs and the upkeep that keeps workers in step."""
