"""Collaborative filtering by matrix factorisation."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field

from trodden_learners.core.learner import Answer, Question, share_best
from trodden_learners.core.space import Menu
from trodden_learners.models.factors import FactorParams, Factors, factor_job, shown_factors
from trodden_learners.models.fitted import FittedLearner
from trodden_learners.models.shortlist import rationed

# The factors' prediction counts as at most this many of the user's own runs.
PRIOR_RUNS = 6.0


class CollaborativeParams(FactorParams):
    optimism: float = Field(0.7, ge=0, le=100, description="The weight of the exploration bonus.")


class Collaborative(FittedLearner[CollaborativeParams, Factors]):
    """Alternating least squares gives each user and each path a vector, whose product predicts whether the
    path beats par for the user. That moves the path's mean reward up or down, and the user's own runs of
    the path refine it. A user with no runs gets the means.

    Hu, Koren and Volinsky (2008), "Collaborative Filtering for Implicit Feedback Datasets".

    >>> from dataclasses import replace
    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("collaborative", listed([("sql",), ("chart",)]))
    >>> for user, suits in [("ada", "sql"), ("bob", "chart")] * 10:
    ...     for step in ("sql", "chart"):
    ...         simulation.report(replace(Run.of((step,), step == suits), user=user))
    >>> simulation.choose(user="ada"), simulation.choose(user="bob")
    (('sql',), ('chart',))
    """

    name = "collaborative"
    summary = "Offers a user what has worked for users like them."
    params_type = CollaborativeParams
    personal = True

    def job(self) -> Callable[[], Factors | None]:
        return factor_job(self.evidence, self.params)

    def answer(self, question: Question) -> Answer:
        return rationed(self.evidence, question, self.weigh)

    def weigh(self, menu: Menu, question: Question) -> Answer:
        done, user = len(question.done), question.user
        runs, rewards = self.evidence.records(menu.paths, done)
        means, weights = (rewards + 1) / (runs + 2), runs + 2
        own_runs, leads = np.zeros((2, len(menu)))
        if user is not None:
            cells = self.evidence.user_paths
            own_runs, own_rewards = np.array([cells.get((user, path), (0.0, 0.0)) for path in menu.paths]).T
            if self.model is not None:
                leads = self.model.leads(self.evidence, user, menu.paths)
        if own_runs.any() or leads.any():
            # Users' records are of whole runs, so they give a lead over everyone's whole runs.
            whole_runs, whole_rewards = self.evidence.records(menu.paths) if done else (runs, rewards)
            own_leads = own_rewards - own_runs * (whole_rewards + 1) / (whole_runs + 2)
            prior_runs = np.minimum(weights, PRIOR_RUNS)
            means = np.clip(means + (prior_runs * leads + own_leads) / (prior_runs + own_runs), 0, 1)
            weights = np.minimum(prior_runs + own_runs, weights)
        values = means - self.evidence.penalties(menu.paths, done)
        bonus = self.params.optimism * 0.5 * np.sqrt(math.log(self.evidence.total.runs + 3) / weights)

        def reason(position: int) -> str:
            if values[position] < values.max() or not runs[position]:
                return "it has been tried too little to rule out that it is the best"
            if leads[position] > 0 and own_runs[position] < PRIOR_RUNS:
                return "no path is expected to do better for users like this one"
            return f"no path has done better for {'this user' if own_runs[position] else 'users at large'}"

        return Answer(menu, share_best(values + bonus), values, reason)

    def insight(self, question: Question) -> dict[str, Any]:
        return super().insight(question) | shown_factors(self.model, self.evidence, question.user)
