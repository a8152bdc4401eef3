"""Bayesian optimisation."""

import heapq
import math
from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter
from typing import Any, Literal

import numpy as np
from pydantic import Field

from trodden_learners.core.learner import Answer, Params, Question, share_best
from trodden_learners.core.run import Floats
from trodden_learners.core.space import Menu
from trodden_learners.models.fitted import FittedLearner, path_records
from trodden_learners.models.gaussian_process import PathProcess, run_variance
from trodden_learners.models.shortlist import shortlist
from trodden_learners.models.step_model import chain_chance
from trodden_learners.models.variation import Variation

MAX_FITTED_PATHS = 200
PRIOR_MEAN, PRIOR_VARIANCE = 0.5, 0.08
# In a large space, this many of the best paths each offer this many close variants.
PARENTS, VARIANTS = 4, 24


class BayesOptParams(Params):
    acquisition: Literal["ei", "ucb", "pi"] = Field(
        "ei", description="Expected improvement, upper confidence bound, or probability of improvement."
    )
    xi: float = Field(0.0, ge=0, le=1, description="For ei and pi: a gain must pass this to count.")
    kappa: float = Field(2.0, ge=0, le=100, description="For ucb: the standard deviations added.")


def acquire(params: BayesOptParams, values: Floats, deviations: Floats) -> Floats:
    if params.acquisition == "ucb":
        return values + params.kappa * deviations
    # Outcomes are noisy, so the mark to beat is the best expected value, not the best seen.
    z = np.maximum((values - values.max() - params.xi) / deviations, -1e6)
    below = np.array([0.5 * math.erfc(-each / math.sqrt(2)) for each in z.tolist()])
    if params.acquisition == "pi":
        return below
    gains: Floats = deviations * np.maximum(z * below + np.exp(-z * z / 2) / math.sqrt(2 * math.pi), 0)
    return gains


class BayesOpt(FittedLearner[BayesOptParams, PathProcess]):
    """A Gaussian process judges each path by those that share its steps, and an acquisition rule picks the
    one with most to gain (Jones, Schonlau and Welch, 1998, Efficient Global Optimization of Expensive Black-
    Box Functions).

    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("bayes_opt", listed([("fetch", "llm"), ("cache", "ocr")]))
    >>> for _ in range(20):
    ...     simulation.report(Run.of(("fetch", "parse"), True))
    ...     simulation.report(Run.of(("cache", "parse"), False))
    >>> simulation.choose()
    ('fetch', 'llm')
    """

    name = "bayes_opt"
    summary = "Tries the path with most to gain, judging unrun paths by those that they resemble."
    params_type = BayesOptParams

    def job(self) -> Callable[[], PathProcess | None]:
        records = path_records(self.evidence)
        if len(records) <= MAX_FITTED_PATHS:
            return lambda: PathProcess(records) if records else None
        # The paths that the process has no room for speak through the step model, which becomes its mean.
        records = heapq.nlargest(MAX_FITTED_PATHS, records, key=itemgetter(1))
        offsets = np.array([chain_chance(self.evidence, path) for path, _, _ in records])
        return lambda: PathProcess(records, offsets)

    def posterior(self, menu: Menu, done: int) -> tuple[Floats, Floats]:
        """Value and standard deviation: the process's word, updated by the runs that it has not counted."""
        runs, rewards = self.evidence.records(menu.paths, done)
        noise = run_variance(runs, rewards)
        means, variances = np.full(len(menu), PRIOR_MEAN), np.full(len(menu), PRIOR_VARIANCE)
        if self.model is not None:
            means, fitted_variances = self.model.forecast(menu)
            if self.model.has_offsets:
                means = means + np.array([chain_chance(self.evidence, path) for path in menu.paths])
            # The process knows whole runs, which are only a rough guide to a rest.
            if not done:
                counted_runs, counted_rewards = self.model.records(menu.paths)
                runs, variances = np.maximum(runs - counted_runs, 0), fitted_variances
                rewards = np.clip(rewards - counted_rewards, 0, runs)
        precisions = 1 / variances + runs / noise
        means = np.clip((means / variances + rewards / noise) / precisions, 0, 1)
        return means - self.evidence.penalties(menu.paths, done), precisions**-0.5

    def candidates(self, question: Question) -> Menu:
        menu = shortlist(self.evidence, question)
        if question.space.menu is not None:
            return menu
        values, _ = self.posterior(menu, len(question.done))
        parents, variation = [menu.paths[at] for at in np.argsort(-values)[:PARENTS]], Variation(question)
        variants = (variation.mutated(path, 1.5 / max(len(path), 1)) for path in parents * VARIANTS)
        return Menu([*menu.paths, *variants])

    def answer(self, question: Question) -> Answer:
        menu = self.candidates(question)
        values, deviations = self.posterior(menu, len(question.done))
        scores = acquire(self.params, values, deviations)
        # Where no path can plausibly gain, every score vanishes; the best then stands.
        hopeless = self.params.acquisition != "ucb" and scores.max() < 1e-9

        def reason(position: int) -> str:
            if values[position] >= values.max() and self.evidence.total.runs:
                return "no path is expected to do better"
            return "going by the paths that it resembles, it has the most to gain from a try"

        return Answer(menu, share_best(values if hopeless else scores), values, reason)

    def insight(self, question: Question) -> dict[str, Any]:
        shown = super().insight(question)
        menu = self.candidates(replace(question))
        values, deviations = self.posterior(menu, len(question.done))
        scores = acquire(self.params, values, deviations)
        best = [
            {"path": list(menu.paths[at]), "deviation": float(deviations[at]), "score": float(scores[at])}
            for at in np.argsort(-scores)[:20]
        ]
        return shown | {"acquisition": best}
