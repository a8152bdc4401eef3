"""The chance of success that goes with one request."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from trodden_learners.core.intervals import Estimate
from trodden_learners.core.learner import Answer, Learner, Question
from trodden_learners.core.run import Path
from trodden_learners.core.space import listed
from trodden_learners.models.track_record import TrackRecord
from trodden_learners.policy.decide import Occasion

# From this many runs of its own, a path's record says more than linked tasks do.
SELF_SUFFICIENT_RUNS = 30


class Estimator(NamedTuple):
    """The record's estimate, unless the learner knows what counts cannot: a context, a user or a link."""

    record: TrackRecord
    occasion: Occasion
    # Whether the learner draws on linked tasks.
    borrows: bool = False
    answer: Answer | None = None

    def __call__(self, path: Path) -> Estimate:
        return self.by_learner(path) or self.record.estimate(path, len(self.occasion.constraints.done))

    def by_learner(self, path: Path) -> Estimate | None:
        answer = self.answer
        if answer is None or answer.estimate is None or not self._needs_learner(path):
            return None
        position = answer.menu.index.get(path)
        return None if position is None else answer.estimate(position)

    def asking(self, learner: Learner[Any], paths: Sequence[Path]) -> "Estimator":
        """For paths that no decision has weighed."""
        if not (wanted := [path for path in paths if self._needs_learner(path)]):
            return self
        constraints, context, user, now = self.occasion
        question = Question(
            listed(wanted), constraints.done, context, user, now, self.record.evidence.version
        )
        return self._replace(answer=learner.answer(question))

    def _needs_learner(self, path: Path) -> bool:
        constraints, context, user, _ = self.occasion
        done = len(constraints.done)
        if context or user is not None:
            return not 0 < done == len(path)
        young = self.borrows and self.record.evidence.record(path, done).runs < SELF_SUFFICIENT_RUNS
        return young and not self.record.degradation(path, done)
