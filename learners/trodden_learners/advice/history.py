"""The steps of a run so far, and the state that they leave it in."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trodden_learners.core.run import Run

# Its sort, then what it is about: ("last", "test", "failed").
Feature = tuple[str, ...]
State = dict[Feature, float]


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


def states(steps: Sequence[Step], first: int = 0) -> Iterator[State]:
    """The state after `first` steps, and after each later one."""
    for count in range(first, len(steps) + 1):
        state: State = {("always",): 1.0, ("steps", str(count.bit_length())): 1.0}
        state |= {("used", step.name): 1.0 for step in steps[:count] if not step.failed}
        state["failures", str(sum(step.failed for step in steps[:count]).bit_length())] = 1.0
        if count:
            state["last", steps[count - 1].name, str(steps[count - 1].failed)] = 1.0
        yield state
