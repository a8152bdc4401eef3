"""One learner of one task, and how far it has got in the task's log."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from trodden.runtime.executor import Turn, one_slice
from trodden_learners.core.learner import Learner, Observer
from trodden_learners.core.run import Run

# A checkpoint is due after this many runs or seconds of learning, if saving takes a small part of that time.
CHECKPOINT_RUNS, CHECKPOINT_SECONDS, SAVING_SHARE = 2000, 0.5, 0.2

# Each with its `seq`. None stands for an outcome that teaches nothing.
Runs = Iterable[tuple[int, Run | None]]
Kind = TypeVar("Kind")

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Slot:
    learner: Observer[Any]
    # While it is being built. Nothing asks it yet, so it learns without holding its task up.
    own_turn: Turn | None = None
    # It has learned from the outcomes up to this `seq`, and may have been handed those up to `read_to`.
    position: int = 0
    read_to: int = 0
    # It is not what replaying the log would give, and answers only until its successor is built.
    stale: bool = False
    # It is stale because it knows the older runs only by their counts.
    partial: bool = False
    # The evidence's version when it was last fitted, and when that was last known to be the latest.
    fitted_version: int | None = None
    fitted_at: float = 0.0
    asked_at: float = field(default_factory=time.monotonic)
    # Since its last checkpoint; and how long that took.
    unsaved_runs: int = 0
    unsaved_seconds: float = 0.0
    saving_seconds: float = 0.0

    def __post_init__(self) -> None:
        kind = type(self.learner)
        self.observes, self.fits = kind.observe is not Observer.observe, kind.fit is not Observer.fit

    def holding(self, kind: type[Kind]) -> Kind:
        assert isinstance(self.learner, kind)
        return self.learner

    @property
    def chooser(self) -> Learner[Any]:
        assert isinstance(self.learner, Learner)
        return self.learner

    def note_correction(self, seq: int) -> None:
        self.stale |= self.observes and seq <= max(self.position, self.read_to)

    def observe(self, runs: Runs, end: int) -> None:
        """Learns for a slice of time. `runs` are all that follow its position, up to `end`."""
        began, pending = time.thread_time(), iter(runs)
        for self.position, run in one_slice(pending):
            if run is not None:
                self.unsaved_runs += 1
                try:
                    self.learner.take(run)
                except Exception:
                    logger.exception("The learner %s failed on a run, and passed it over", self.learner.name)
        if next(pending, None) is None:
            self.position = end
        self.unsaved_seconds += time.thread_time() - began

    @property
    def checkpoint_due(self) -> bool:
        enough = self.unsaved_runs >= CHECKPOINT_RUNS or self.unsaved_seconds >= CHECKPOINT_SECONDS
        return enough and not self.stale and self.saving_seconds <= SAVING_SHARE * self.unsaved_seconds
