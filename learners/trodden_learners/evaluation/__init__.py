"""Off-policy evaluation: what another way of choosing paths would have earned, from a log."""
