"""Collaborative filtering: ALS finds a user's like, and their records stand in for the user's own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field

from trodden_learners.core.learner import Answer, Question, share_best
from trodden_learners.core.run import Floats
from trodden_learners.core.space import Menu
from trodden_learners.models.factors import FactorParams, Factors, factor_job, shown_factors
from trodden_learners.models.fitted import FittedLearner
from trodden_learners.models.shortlist import shortlist

# For a known user, the crowd's record of a path counts as at most this many runs, and their like's as this.
CROWD_RUNS, LIKE_RUNS = 6.0, 60.0
# Likeness is a cosine to this power, so that only close users count for much.
SHARPNESS = 4


class CollaborativeParams(FactorParams):
    optimism: float = Field(0.7, ge=0, le=100, description="The weight of the bonus for doubt.")


class Collaborative(FittedLearner[CollaborativeParams, Factors]):
    name = "collaborative"
    summary = "Offers a user what has worked for users like them."
    params_type = CollaborativeParams
    personal = True

    def job(self) -> Callable[[], Factors | None]:
        return factor_job(self.evidence, self.params)

    def like_records(self, user: str, menu: Menu) -> tuple[Floats, Floats]:
        """Other users' runs and reward on each path, weighted by their likeness to this one."""
        model = self.model
        if model is None:
            return np.zeros(len(menu)), np.zeros(len(menu))
        likeness = np.maximum(model.directions @ model.direction(self.evidence, user), 0) ** SHARPNESS
        if user in model.users:
            likeness[model.users[user]] = 0
        columns = [model.paths.get(path, -1) for path in menu.paths]
        # The extra bin stays empty, for the paths that the model lacks.
        runs, rewards = (
            np.bincount(model.columns, likeness[model.rows] * amounts, len(model.paths) + 1)[columns].astype(
                float
            )
            for amounts in (model.runs, model.rewards)
        )
        kept = LIKE_RUNS / (LIKE_RUNS + runs)
        return runs * kept, rewards * kept

    def answer(self, question: Question) -> Answer:
        menu, done, user = shortlist(self.evidence, question), len(question.done), question.user
        runs, rewards = self.evidence.records(menu.paths, done)
        means, weights = (rewards + 1) / (runs + 2), runs + 2
        own_runs, like_runs = np.zeros((2, len(menu)))
        if user is not None:
            cells = self.evidence.user_paths
            own_runs, own_rewards = np.array([cells.get((user, path), (0.0, 0.0)) for path in menu.paths]).T
            like_runs, like_rewards = self.like_records(user, menu)
            if own_runs.any() or like_runs.any():
                # Users' records are of whole runs, so they give a lead over the crowd's whole runs.
                whole_runs, whole_rewards = self.evidence.records(menu.paths) if done else (runs, rewards)
                lead = (
                    own_rewards
                    + like_rewards
                    - (own_runs + like_runs) * (whole_rewards + 1) / (whole_runs + 2)
                )
                personal = np.minimum(weights, CROWD_RUNS) + own_runs + like_runs
                means, weights = np.clip(means + lead / personal, 0, 1), np.minimum(personal, weights)
        values = means - self.evidence.penalties(menu.paths, done)
        bonus = self.params.optimism * 0.5 * np.sqrt(math.log(self.evidence.total.runs + 3) / weights)

        def reason(position: int) -> str:
            if values[position] < values.max() or not runs[position]:
                return "it has been tried too little to rule out that it is the best"
            if like_runs[position] > max(own_runs[position], 0.5):
                return "no path has done better for users like this one"
            return f"no path has done better for {'this user' if own_runs[position] else 'users at large'}"

        return Answer(menu, share_best(values + bonus), values, reason)

    def insight(self, question: Question) -> dict[str, Any]:
        return super().insight(question) | shown_factors(self.model, self.evidence, question.user)
