"""A request, as the policy sees it."""

from typing import NamedTuple

from trodden_learners.core.learner import Question
from trodden_learners.core.run import Attempt, Context, Path
from trodden_learners.core.space import PathSpace
from trodden_learners.policy.eligibility import Constraints


class Occasion(NamedTuple):
    """What is asked, for whom, and when."""

    constraints: Constraints
    context: Context
    user: str | None = None
    now: float = 0.0
    # The job's failed attempts so far, and how many it may have in all.
    tried: tuple[Attempt, ...] = ()
    attempts: int = 1
    explores: bool = True

    @property
    def attempts_left(self) -> int:
        return max(self.attempts - len(self.tried), 0)

    def repeats(self, path: Path) -> bool:
        return any(attempt.rules_out(path, len(self.constraints.done)) for attempt in self.tried)

    def question(self, space: PathSpace, seed: int) -> Question:
        done, left = self.constraints.done, max(self.attempts_left, 1)
        return Question(space, done, self.context, self.user, self.now, seed, self.tried, left, self.explores)
