"""The chance of success that goes with one request."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from trodden_learners.core.intervals import Estimate, wilson
from trodden_learners.core.learner import Answer, Learner
from trodden_learners.core.run import Path
from trodden_learners.core.space import listed
from trodden_learners.models.track_record import TrackRecord
from trodden_learners.policy.occasion import Occasion

# From this many runs of its own, a path's record says more than linked tasks do.
SELF_SUFFICIENT_RUNS = 30


class Estimator(NamedTuple):
    """The record's estimate, unless the learner knows what counts cannot: a context, a user or a link."""

    record: TrackRecord
    occasion: Occasion
    learner: Learner[Any] | None = None
    # Whether the learner draws on linked tasks.
    borrows: bool = False
    answer: Answer | None = None

    def __call__(self, path: Path) -> Estimate:
        return self.by_learner(path) or self.by_record(path)

    def by_record(self, path: Path) -> Estimate:
        return self.record.estimate_after(self.occasion.tried, path, len(self.occasion.constraints.done))

    def by_learner(self, path: Path) -> Estimate | None:
        if self.learner is None or not self._needs_learner(path):
            return None
        answer = self.answer
        if answer is None or (answer.estimate is not None and path not in answer.menu.index):
            answer = self._ask(self.learner, [path])
        if answer.estimate is None or (position := answer.menu.index.get(path)) is None:
            return None
        estimate = self.record.if_enough(path, answer.estimate(position))
        done = len(self.occasion.constraints.done)
        if self.learner.follows_change or not self.record.degradation(path, done):
            return estimate
        # It has not noticed the fall. Only a context that it clearly sets apart may have been spared.
        runs, successes, _ = self.record.evidence.record(path, done)
        is_spared = estimate.mean > wilson(successes, runs).high
        return estimate if is_spared or estimate < self.record.estimate(path, done) else None

    def asking(self, paths: Sequence[Path]) -> "Estimator":
        """Weighs many paths at once, where no decision has."""
        wanted = [path for path in paths if self._needs_learner(path)]
        return self._replace(answer=self._ask(self.learner, wanted)) if wanted and self.learner else self

    def _ask(self, learner: Learner[Any], paths: Sequence[Path]) -> Answer:
        single = self.occasion._replace(attempts=1)
        return learner.answer(single.question(listed(paths), self.record.evidence.version))

    def _needs_learner(self, path: Path) -> bool:
        occasion, done = self.occasion, len(self.occasion.constraints.done)
        if occasion.tried and not (self.learner and self.learner.plans_jobs):
            return False
        if occasion.context or occasion.user is not None or occasion.tried:
            return not 0 < done == len(path)
        young = self.borrows and self.record.evidence.record(path, done).runs < SELF_SUFFICIENT_RUNS
        return young and not self.record.degradation(path, done)
