"""What a task's owner did before Trodden: a fixed order of attempts."""

from typing import NamedTuple

from trodden_learners.core.run import Path

DEFAULT_SHARE = 0.1


class Baseline(NamedTuple):
    paths: tuple[Path, ...]
    # Of jobs, or of users. At 1 it is a shadow.
    share: float = DEFAULT_SHARE
    by: str = "job"
    # How far success so far may fall behind the baseline's.
    max_loss: float | None = None
