"""ε-greedy."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from trodden_learners.core.learner import Answer, Learner, Params, Question, share_best
from trodden_learners.models.shortlist import shortlist

WEEK = 7 * 24 * 3600
# ε by the task's age in weeks, for the default start and floor.
WEEKS, BY_WEEK = (1, 4, 12, 52), (0.30, 0.15, 0.05, 0.01)
UNTRIED_REWARD = 0.5


class EpsilonParams(Params):
    epsilon: float = Field(0.30, ge=0, le=1, description="The chance of exploring at the start.")
    floor: float = Field(0.01, ge=0, le=1, description="The chance of exploring never falls below this.")
    decay_by: Literal["runs", "age"] = Field("runs", description="Whether ε falls with runs or with age.")
    half_life: float = Field(100, gt=0, le=1e9, description="By runs: the runs after which ε has halved.")

    @model_validator(mode="after")
    def floor_is_lower(self) -> Self:
        if "floor" in self.model_fields_set and self.floor > self.epsilon:
            raise ValueError("floor must not be above epsilon")
        return self


class EpsilonGreedy(Learner[EpsilonParams]):
    """The path with the best mean value, or with chance ε any path. ε falls with runs or with age (Sutton and
    Barto, Reinforcement Learning: An Introduction, chapter 2).

    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("epsilon_greedy", listed([("ocr",), ("parse",)]))
    >>> for step, worked in [("ocr", False), ("parse", True)] * 50:
    ...     simulation.report(Run.of((step,), worked))
    >>> simulation.answer().chances.round(3).tolist()
    [0.075, 0.925]
    """

    name = "epsilon_greedy"
    summary = "The best mean value, or with a shrinking chance any path."
    params_type = EpsilonParams

    def epsilon(self, now: float) -> float:
        start, floor = self.params.epsilon, min(self.params.floor, self.params.epsilon)
        if self.params.decay_by == "runs":
            return max(floor, start / (1 + self.evidence.total.runs / self.params.half_life))
        born = now if self.evidence.first_at is None else self.evidence.first_at
        scheduled = float(np.interp((now - born) / WEEK, WEEKS, BY_WEEK))
        return floor + (start - floor) * (scheduled - BY_WEEK[-1]) / (BY_WEEK[0] - BY_WEEK[-1])

    def answer(self, question: Question) -> Answer:
        menu, done = shortlist(self.evidence, question), len(question.done)
        runs, reward = self.evidence.records(menu.paths, done)
        means = np.where(runs > 0, reward / np.maximum(runs, 1), UNTRIED_REWARD)
        values = means - self.evidence.penalties(menu.paths, done)
        # A large space never runs out of untried paths, so they must not outrank those that have worked.
        passed_over = (reward == 0) & (question.space.menu is None and reward.any())
        greedy, epsilon = share_best(np.where(passed_over, -np.inf, values)), self.epsilon(question.now)

        def reason(position: int) -> str:
            if greedy[position]:
                return "no path has a better average" if runs[position] else "no path tried so far does well"
            return f"{epsilon:.0%} of runs go to a path picked at random"

        return Answer(menu, (1 - epsilon) * greedy + epsilon / len(menu), values, reason)
