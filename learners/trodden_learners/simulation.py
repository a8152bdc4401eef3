"""A learner with its evidence and K, driven without a service: for tests and benchmarks."""

from typing import Any

import numpy as np

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Answer, Question, draw
from trodden_learners.core.run import Context, Path, Run
from trodden_learners.core.space import PathSpace
from trodden_learners.core.traffic import TrafficWindow, boosted, slumping_leader
from trodden_learners.registry import LEARNERS


class Simulation:
    def __init__(
        self,
        learner: str,
        space: PathSpace,
        params: dict[str, Any] | None = None,
        seed: int = 0,
        learning_weight: float = 1.0,
        fit_every: int = 1,
    ) -> None:
        kind = LEARNERS[learner]
        self.space, self.evidence, self.habit = space, Evidence(), TrafficWindow()
        self.learner = kind(self.evidence, kind.params_type.model_validate(params or {}))
        self.rng = np.random.default_rng(seed)
        self.learning_weight, self.fit_every = learning_weight, fit_every
        self.runs = 0
        self._fit_due = 0

    def report(self, run: Run) -> None:
        self.runs += 1
        self.evidence.add(run)
        self.learner.observe(run)
        if not run.done:
            self.habit.add(run.at, self.runs, run.path, run.success)

    def question(
        self,
        context: Context | None = None,
        user: str | None = None,
        done: Path = (),
        avoid: frozenset[str] = frozenset(),
        now: float = 0.0,
    ) -> Question:
        return Question(self.space.narrow(done, avoid), done, context or {}, user, now, self.evidence.version)

    def answer(self, **question: Any) -> Answer:
        if self.runs >= self._fit_due and (fit := self.learner.fit()):
            fit()()
            self._fit_due = self.runs + self.fit_every
        return self.learner.answer(self.question(**question))

    def choose(self, **question: Any) -> Path:
        answer = self.answer(**question)
        slumping = slumping_leader(self.habit, self.evidence)
        chances = boosted(answer, self.habit, self.learning_weight, slumping)
        return answer.menu.paths[draw(chances.cumsum(), self.rng.random())]
