"""Hybrid LinUCB: each path's reward is linear in the context."""

import heapq
import math
from collections import Counter
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numpy as np
from pydantic import Field

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.intervals import Estimate, from_moments
from trodden_learners.core.learner import Answer, Params, Question, share_best
from trodden_learners.core.run import Context, Floats, Path, Run
from trodden_learners.core.space import MAX_MENU
from trodden_learners.core.tallies import make_room
from trodden_learners.features.encoder import OWN, TOPIC, Column, label
from trodden_learners.features.text import LENGTH
from trodden_learners.features.window import Feature, KeptRun, Window
from trodden_learners.models.fitted import FittedLearner, path_records
from trodden_learners.models.linear_model import Example, LinearModel
from trodden_learners.models.shortlist import shortlist
from trodden_learners.models.step_posterior import StepPosterior

WINDOW, MAX_USERS = 5000, 20_000
# Older runs have lost their contexts, so a path's all together weigh no more than this many.
OLDER_WEIGHT = 20
# Runs since a fit began are added to the model, up to this many; the rest await the next fit.
MAX_CATCH_UP = 200
SHOWN_EFFECTS = 5


class ContextualParams(Params):
    optimism: float = Field(0.5, ge=0, le=100, description="The weight of the exploration bonus.")
    features: int = Field(32, ge=1, le=64, description="The most context features that the model keeps.")


P = TypeVar("P", bound=ContextualParams)
ModelBuilder = Callable[[list[Example], list[KeptRun], list[Feature]], LinearModel]


def with_older(kept: list[KeptRun], records: list[tuple[Path, int, float]]) -> list[Example]:
    """The kept runs, and then one example for each path's runs from before the window."""
    runs: Counter[Path] = Counter()
    rewards: dict[Path, float] = {}
    for path, _, reward, _ in kept:
        runs[path] += 1
        rewards[path] = rewards.get(path, 0.0) + reward
    older = [
        Example(path, min(max((reward - rewards.get(path, 0.0)) / left, 0), 1), min(left, OLDER_WEIGHT))
        for path, total, reward in records
        if (left := total - runs[path]) > 0
    ]
    heaviest = heapq.nlargest(MAX_MENU, older, key=lambda example: example.weight)
    return [Example(run.path, run.reward) for run in kept] + heaviest


class Contextual(FittedLearner[P, LinearModel]):
    """Ridge regression of reward on the context, with weights that paths share and weights of each path's
    own. It takes the highest upper bound, whose width counts the uncertainty of both.

    Li, Chu, Langford and Schapire (2010), "A Contextual-Bandit Approach to Personalized News Article
    Recommendation".

    >>> from dataclasses import replace
    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("contextual", listed([("ocr",), ("parse",)]))
    >>> for kind, suits in [("scan", "ocr"), ("html", "parse")] * 10:
    ...     for step in ("ocr", "parse"):
    ...         simulation.report(replace(Run.of((step,), step == suits), context={"kind": kind}))
    >>> simulation.choose(context={"kind": "scan"}), simulation.choose(context={"kind": "html"})
    (('ocr',), ('parse',))
    """

    name = "contextual"
    summary = "Learns which path suits which context and user."
    params_type: ClassVar[type[Params]] = ContextualParams
    personal = True
    stored = {"window": Window, "users": dict[str, tuple[float, float]]}

    def __init__(self, evidence: Evidence, params: P) -> None:
        super().__init__(evidence, params)
        self.window = Window(WINDOW)
        # user → (runs, reward)
        self.users: dict[str, tuple[float, float]] = {}
        self._since_job = 0

    def prime(self, older: Evidence) -> None:
        for (user, _), (runs, reward) in older.user_paths.items():
            self._count(user, runs, reward)

    def _count(self, user: str, runs: float, reward: float) -> None:
        if user not in self.users:
            make_room(self.users, MAX_USERS, lambda record: record[0])
        before = self.users.get(user, (0.0, 0.0))
        self.users[user] = before[0] + runs, before[1] + reward

    def _with_success_rate(self, context: Context, user: str | None) -> Context:
        if user is None or user not in self.users:
            return context
        runs, reward = self.users[user]
        return {**context, OWN + "user's success rate": (reward + 1) / (runs + 2)}

    def user_features(self, user: str | None) -> dict[Column, float]:
        """Whatever the fitted model expects beyond the encoder's columns."""
        return {}

    def _inputs(self, model: LinearModel, context: Context, user: str | None) -> Floats:
        values = self.window.encoder.named(self._with_success_rate(context, user), user)
        return model.inputs(values | self.user_features(user))

    def observe(self, run: Run) -> None:
        if run.done:
            return
        self.window.add(run, self._with_success_rate(run.context, run.user), run.user)
        self._since_job += 1
        if self.model is not None and self._since_job <= MAX_CATCH_UP:
            inputs = self._inputs(self.model, run.context, run.user)
            self.model.update([run.path], inputs[None], np.array([run.reward]))
        if run.user is not None:
            self._count(run.user, 1, run.reward)

    def job(self) -> Callable[[], LinearModel | None]:
        read, records, build = self.window.reader(), path_records(self.evidence), self.model_builder()
        self._since_job = 0

        def work() -> LinearModel | None:
            kept, features = read()
            examples = with_older(kept, records)
            return build(examples, kept, features) if examples else None

        return work

    def model_builder(self) -> ModelBuilder:
        """Copies what it needs now. What it returns runs on another thread."""
        return lambda examples, _, features: LinearModel(examples, features, self.params.features)

    def install(self, model: LinearModel | None) -> None:
        self.model = model
        if model is None or not self._since_job:
            return
        kept, features = self.window.reader(min(self._since_job, MAX_CATCH_UP))()
        columns = {each.column: each.dense(len(kept)) for each in features if each.column in model.features}
        inputs = [
            model.inputs(
                {name: values[at] for name, values in columns.items()} | self.user_features(run.user)
            )
            for at, run in enumerate(kept)
        ]
        model.update([run.path for run in kept], np.array(inputs), np.array([run.reward for run in kept]))

    def answer(self, question: Question) -> Answer:
        menu, model, total = shortlist(self.evidence, question), self.model, self.evidence.total
        estimate: Callable[[int], Estimate] | None = None
        if model is None or question.done:
            values, deviations = StepPosterior(self.evidence, question).beliefs(menu.paths)
        if model is not None:
            inputs = self._inputs(model, question.context, question.user)
            rewards, errors = model.predict(menu, inputs)
            if question.done:
                # The model knows whole runs; here it only says how this context differs from the usual.
                values = values + rewards - model.predict(menu, model.usual)[0]
            else:
                values, deviations = (
                    rewards - self.evidence.penalties(menu.paths, 0, question.context),
                    errors,
                )
                # A graded reward is no chance of success.
                if math.isclose(total.reward, total.successes, abs_tol=1e-6) and inputs[1:].any():

                    def estimate(at: int) -> Estimate:
                        return from_moments(min(max(float(rewards[at]), 0.01), 0.99), float(errors[at]) ** 2)

        bonus = self.params.optimism * math.sqrt(math.log(total.runs + 3)) * deviations

        def reason(position: int) -> str:
            if values[position] >= values.max() and total.runs:
                return "no path is expected to do better in this context"
            return "it has been tried too little in such a context to rule out that it is the best"

        return Answer(menu, share_best(values + bonus), values, reason, estimate)

    def insight(self, question: Question) -> dict[str, Any]:
        shown = super().insight(question)
        if (model := self.model) is not None:
            # What is made of a text means nothing to a reader.
            named = np.flatnonzero([sort != TOPIC and key != LENGTH for sort, key, _ in model.features])
            for row in shown["paths"]:
                effects = model.coefficients(tuple(row["path"]))[1:] * model.scales
                row["effects"] = [
                    {"feature": label(model.features[at])[:200], "effect": float(effects[at])}
                    for at in named[np.argsort(-abs(effects[named]))][:SHOWN_EFFECTS]
                ]
        return shown
