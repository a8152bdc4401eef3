"""The default learner."""

from trodden_learners.auto.learner import Auto

__all__ = ["Auto"]
