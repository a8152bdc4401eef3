"""A task's state, as a pure fold of its log."""
