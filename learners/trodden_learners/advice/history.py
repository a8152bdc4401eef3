"""The steps of a run so far."""

from typing import NamedTuple

from trodden_learners.core.run import Run


class Step(NamedTuple):
    name: str
    failed: bool = False
    # The same for errors with the same cause.
    error: str | None = None


def steps_of(run: Run) -> list[Step]:
    """Those that ran. One with no verdict counts as working, or silence would give away how the run ended."""
    count = len(run.path)
    if not run.success and (run.details or run.failed_at is not None):
        count = max(len(run.details), 0 if run.failed_at is None else run.failed_at + 1)
    errors = [detail.error for detail in run.details] + [None] * count
    return [Step(run.path[at], run.verdicts[at] is False, errors[at]) for at in range(count)]
