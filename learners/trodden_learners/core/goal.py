"""What a task's owner wants of its jobs as a whole."""

from typing import NamedTuple

# The share of jobs that may take longer than the 95th percentile.
SLOW_SHARE = 0.05


class Goal(NamedTuple):
    min_success: float | None = None
    max_p95_ms: float | None = None
    # A mean for each job.
    max_cost: float | None = None
