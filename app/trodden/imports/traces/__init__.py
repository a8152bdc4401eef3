"""OpenTelemetry traces as a source of outcomes."""
