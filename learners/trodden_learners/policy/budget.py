"""The fragility budget, judged for one request's context and user."""

from dataclasses import replace
from typing import Any

import numpy as np

from trodden_learners.core.learner import Answer, Learner
from trodden_learners.core.run import Path
from trodden_learners.core.space import PathSpace
from trodden_learners.policy.eligibility import Eligibility
from trodden_learners.policy.estimates import Estimator
from trodden_learners.policy.occasion import Occasion


class Budget:
    """Paths are judged as first attempts, since every path does worse on a job that has proved hard."""

    def __init__(self, allowed: Eligibility, learner: Learner[Any], occasion: Occasion) -> None:
        self._allowed, self._done = allowed, len(occasion.constraints.done)
        self._applies = allowed.rules.fragility_budget is not None
        self._judge: Estimator | None = None
        if self._applies and learner.personal and (occasion.context or occasion.user is not None):
            self._judge = Estimator(allowed.record, occasion._replace(tried=(), attempts=1), learner)

    def is_over(self, path: Path) -> bool:
        return self._allowed.over_budget(
            path, self._done, self._judge.by_learner(path) if self._judge else None
        )

    def narrowed(self, space: PathSpace) -> PathSpace:
        """May be empty."""
        if self._judge is None or self._judge.learner is None or not space.size:
            return self._allowed.within_budget(space, self._done)
        if space.menu is None:
            return space
        question = self._judge.occasion.question(space, self._allowed.record.evidence.version)
        self._judge = self._judge._replace(answer=self._judge.learner.answer(question))
        return space.narrow(banned=frozenset(filter(self.is_over, space.menu.paths)))

    def sifted(self, answer: Answer, space: PathSpace) -> Answer | None:
        """A large space is searched, so its paths can be held to the budget only once they are found."""
        if not self._applies or space.menu is not None:
            return answer
        self._judge = self._judge and self._judge.asking(answer.menu.paths)
        safe = np.array([not self.is_over(path) for path in answer.menu.paths])
        if not safe.any():
            return None
        chances = answer.chances * safe
        if not chances.any():
            chances[np.where(safe, answer.values, -np.inf).argmax()] = 1.0
        return replace(answer, chances=chances / chances.sum())
