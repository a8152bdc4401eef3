"""LinUCB with shared parts: each path's reward is linear in the context (Li et al., 2010)."""

import heapq
import math
from collections import Counter, deque
from collections.abc import Callable
from itertools import islice
from typing import Any, ClassVar, TypeVar

import numpy as np
from pydantic import Field

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.intervals import Estimate, from_moments
from trodden_learners.core.learner import Answer, Params, Question, share_best
from trodden_learners.core.run import Context, Path, Run
from trodden_learners.core.space import MAX_MENU, Menu
from trodden_learners.core.tallies import make_room
from trodden_learners.models.features import OWN
from trodden_learners.models.fitted import FittedLearner, path_records
from trodden_learners.models.linear_model import Example, LinearModel
from trodden_learners.models.shortlist import shortlist
from trodden_learners.models.step_posterior import StepPosterior

WINDOW, MAX_USERS = 5000, 20_000
# Older runs have lost their contexts, so a path's all together weigh no more than this many.
OLDER_WEIGHT = 20
# Runs since a fit began are added to the model one by one, up to this many; the rest await the next fit.
MAX_CATCH_UP = 200
SHOWN_EFFECTS = 5
USER = OWN + "user"


class ContextualParams(Params):
    optimism: float = Field(0.5, ge=0, le=100, description="The weight of the bonus for doubt.")
    features: int = Field(32, ge=1, le=64, description="The most context features that the model keeps.")


P = TypeVar("P", bound=ContextualParams)


def with_older(examples: list[Example], records: list[tuple[Path, int, float]]) -> list[Example]:
    """Adds one example for each path's runs from before the window."""
    runs: Counter[Path] = Counter()
    rewards: dict[Path, float] = {}
    for path, _, reward, _ in examples:
        runs[path] += 1
        rewards[path] = rewards.get(path, 0.0) + reward
    older = [
        Example(path, {}, min(max((reward - rewards.get(path, 0.0)) / left, 0), 1), min(left, OLDER_WEIGHT))
        for path, total, reward in records
        if (left := total - runs[path]) > 0
    ]
    return heapq.nlargest(MAX_MENU, older, key=lambda example: example.weight) + examples


class Contextual(FittedLearner[P, LinearModel]):
    name = "contextual"
    summary = "Learns which path suits which context and user."
    params_type: ClassVar[type[Params]] = ContextualParams
    personal = True

    def __init__(self, evidence: Evidence, params: P) -> None:
        super().__init__(evidence, params)
        self.examples: deque[Example] = deque(maxlen=WINDOW)
        # user → [runs, reward]
        self.users: dict[str, list[float]] = {}
        self._since_job = 0

    def prime(self, older: Evidence) -> None:
        for (user, _), (runs, reward) in older.user_paths.items():
            self._count(user, runs, reward)

    def _count(self, user: str, runs: float, reward: float) -> None:
        if user not in self.users:
            make_room(self.users, MAX_USERS, lambda record: record[0])
        record = self.users.setdefault(user, [0.0, 0.0])
        record[:] = record[0] + runs, record[1] + reward

    def situation(self, context: Context, user: str | None) -> Context:
        """The context, with who the user is and how their runs have gone so far."""
        if user is None:
            return context
        runs, reward = self.users.get(user, (0, 0))
        past = {OWN + "user's success rate": (reward + 1) / (runs + 2)} if runs else {}
        return {**context, USER: user, **past}

    def enriched(self, situation: Context) -> Context:
        """With whatever else the fitted model expects."""
        return situation

    def observe(self, run: Run) -> None:
        if run.done:
            return
        example = Example(run.path, self.situation(run.context, run.user), run.reward)
        self.examples.append(example)
        self._since_job += 1
        if self._since_job <= MAX_CATCH_UP:
            self._update(example)
        if run.user is not None:
            self._count(run.user, 1, run.reward)

    def _update(self, example: Example) -> None:
        if self.model is not None:
            self.model.update(example._replace(context=self.enriched(example.context)))

    def gather(self) -> Callable[[], list[Example]]:
        examples, records = list(self.examples), path_records(self.evidence)
        self._since_job = 0
        return lambda: with_older(examples, records)

    def job(self) -> Callable[[], LinearModel | None]:
        gathered, limit = self.gather(), self.params.features
        return lambda: LinearModel(examples, limit) if (examples := gathered()) else None

    def install(self, model: LinearModel | None) -> None:
        self.model = model
        for example in islice(reversed(self.examples), min(self._since_job, MAX_CATCH_UP)):
            self._update(example)

    def answer(self, question: Question) -> Answer:
        menu, model, total = shortlist(self.evidence, question), self.model, self.evidence.total
        estimate: Callable[[int], Estimate] | None = None
        if model is None or question.done:
            values, deviations = StepPosterior(self.evidence, question).beliefs(menu.paths)
        if model is not None:
            inputs = model.inputs(self.enriched(self.situation(question.context, question.user)))
            rewards, doubts = model.predict(menu, inputs)
            if question.done:
                # The model knows whole runs; here it only says how this context differs from the usual.
                values = values + rewards - model.predict(menu, model.usual)[0]
            else:
                values, deviations = rewards - self.evidence.penalties(menu.paths), doubts
                # A graded reward is no chance of success.
                if math.isclose(total.reward, total.successes, abs_tol=1e-6) and inputs[1:].any():

                    def estimate(at: int) -> Estimate:
                        return from_moments(min(max(float(rewards[at]), 0.01), 0.99), float(doubts[at]) ** 2)

        bonus = self.params.optimism * math.sqrt(math.log(total.runs + 3)) * deviations

        def reason(position: int) -> str:
            if values[position] >= values.max() and total.runs:
                return "no path is expected to do better in this context"
            return "it has been tried too little in such a context to rule out that it is the best"

        return Answer(menu, share_best(values + bonus), values, reason, estimate)

    def insight(self, question: Question) -> dict[str, Any]:
        shown = super().insight(question)
        if (model := self.model) is not None:
            menu = Menu(tuple(row["path"]) for row in shown["paths"])
            for row, effects in zip(
                shown["paths"], model.coefficients(menu)[:, 1:] * model.scales, strict=True
            ):
                row["effects"] = [
                    {"feature": model.features[at].label, "effect": float(effects[at])}
                    for at in np.argsort(-abs(effects))[:SHOWN_EFFECTS]
                ]
        return shown
