"""A learner with its evidence and K, driven without a service: for tests, benchmarks and evaluation."""

from dataclasses import replace
from typing import Any

import numpy as np

from trodden_learners.core.learner import Answer, Question
from trodden_learners.core.run import Attempt, Context, Path, Run
from trodden_learners.core.space import PathSpace
from trodden_learners.features.text import with_text
from trodden_learners.models.track_record import TrackRecord
from trodden_learners.policy.decide import Distribution, decide
from trodden_learners.policy.eligibility import Constraints, Eligibility
from trodden_learners.policy.occasion import Occasion
from trodden_learners.policy.rollout import Rollout
from trodden_learners.registry import LEARNERS


class Simulation:
    # With `declared` and `learning_weight`, these are the rules that it decides by.
    compose = False
    fragility_budget: float | None = None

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
        self.space, self.record = space, TrackRecord()
        self.evidence, self.habit = self.record.evidence, self.record.traffic
        self.learner = kind(self.evidence, kind.params_type.model_validate(params or {}))
        self.rng = np.random.default_rng(seed)
        self.learning_weight, self.fit_every = learning_weight, fit_every
        self.runs = 0
        self._fit_due = 0
        self._allowed = Eligibility(self.record, self)

    @property
    def declared(self) -> PathSpace:
        return self.space

    def report(self, run: Run, text: str | None = None) -> None:
        if text:
            run = replace(run, context=with_text(run.context, text))
        self.runs += 1
        self.record.add(self.runs, run)
        self.learner.take(run)

    def question(
        self,
        context: Context | None = None,
        user: str | None = None,
        done: Path = (),
        avoid: frozenset[str] = frozenset(),
        now: float = 0.0,
        text: str | None = None,
    ) -> Question:
        context = with_text(context or {}, text)
        return Question(self.space.narrow(done, avoid), done, context, user, now, self.evidence.version)

    def fit_if_due(self) -> None:
        if self.runs >= self._fit_due and (fit := self.learner.fit()):
            fit()()
            self._fit_due = self.runs + self.fit_every

    def answer(self, **question: Any) -> Answer:
        """The learner's own, before K."""
        self.fit_if_due()
        return self.learner.answer(self.question(**question))

    def decide(
        self,
        context: Context | None = None,
        user: str | None = None,
        done: Path = (),
        avoid: frozenset[str] = frozenset(),
        now: float = 0.0,
        tried: tuple[Attempt, ...] = (),
        attempts: int = 1,
        text: str | None = None,
        rollout: Rollout | None = None,
    ) -> Distribution:
        """What the service would draw from."""
        self.fit_if_due()
        occasion = Occasion(
            Constraints(done, avoid), with_text(context or {}, text), user, now, tried, attempts
        )
        return decide(self._allowed, self.learner, occasion, None, rollout or Rollout())

    def choose(self, **question: Any) -> Path:
        return self.decide(**question).draw(self.rng.random)[0]
