"""Settings, outcomes, decisions, locks, errors and limits. No SQL and no HTTP."""
