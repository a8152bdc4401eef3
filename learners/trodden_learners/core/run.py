"""An outcome as the learners see it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Path = tuple[str, ...]
Context = Mapping[str, str | float | bool]
Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

# Stands before a path's first step and after its last. No step can have the empty name.
EDGE = ""


def path_of(steps: Iterable[str]) -> Path:
    """For steps read from JSON. Thousands of runs take a few paths, so equal paths and names are shared."""
    return _shared_path(tuple(steps))


@lru_cache(maxsize=1024)
def _shared_path(path: Path) -> Path:
    return tuple(map(shared_name, path))


# Not `sys.intern`, which in Python 3.12 never frees a string.
shared_name = lru_cache(maxsize=16_384)(str)


class StepDetail(NamedTuple):
    cost: float | None = None
    seconds: float | None = None
    error: str | None = None


class Attempt(NamedTuple):
    """An earlier attempt at the same job, which failed."""

    path: Path
    failed_at: int | None = None
    # The same for errors with the same cause.
    error: str | None = None

    @property
    def failed_step(self) -> str | None:
        return None if self.failed_at is None else self.path[self.failed_at]

    def rules_out(self, path: Path, done: int = 0) -> bool:
        """Whether the path, after its first `done` steps, would repeat what failed."""
        return path == self.path or self.failed_step in path[done:]


@dataclass(slots=True)
class Run:
    path: Path
    success: bool
    # One for each position: True worked, False failed, None carried over, never ran or not known.
    verdicts: tuple[bool | None, ...]
    # Quality from 0 to 1. Cost and latency are charged when choosing, so their weights can change freely.
    reward: float
    # How many leading steps were carried over from an earlier attempt.
    done: int = 0
    cost: float | None = None
    seconds: float | None = None
    # For the leading positions, where the caller told of single steps.
    details: tuple[StepDetail, ...] = ()
    context: Context = field(default_factory=dict)
    user: str | None = None
    expert: bool = False
    at: float = 0.0
    # Empty for a job's first attempt.
    tried: tuple[Attempt, ...] = ()
    # It was stopped for its poor chance, so how it would have ended is not known.
    gave_up: bool = False

    @classmethod
    def of(cls, path: Path, success: bool, failed_at: int | None = None, done: int = 0) -> "Run":
        """A run that worked, stopped at position `failed_at`, or failed without saying where."""
        verdicts: list[bool | None] = [None] * len(path)
        if success:
            verdicts[done:] = [True] * (len(path) - done)
        elif failed_at is not None:
            verdicts[done : failed_at + 1] = [True] * (failed_at - done) + [False]
        return cls(path, success, tuple(verdicts), float(success), done)

    @property
    def is_fresh(self) -> bool:
        """A first attempt, from the first step. Only these show how a path does on an ordinary job."""
        return not (self.done or self.tried)

    @property
    def failed_at(self) -> int | None:
        """The position that ended a failed run. A failed step that the run got past did not end it."""
        if not self.success:
            for position in range(len(self.verdicts) - 1, -1, -1):
                if self.verdicts[position] is not None:
                    return None if self.verdicts[position] else position
        return None
