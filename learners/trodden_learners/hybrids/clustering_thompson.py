"""Thompson sampling in two levels."""

import numpy as np

from trodden_learners.core.learner import Answer, Question
from trodden_learners.core.run import Floats
from trodden_learners.core.space import Menu
from trodden_learners.models.families import FamilyLearner, FamilyParams
from trodden_learners.models.shortlist import rationed

MAX_ROUNDS, MIN_ROUNDS, MAX_DRAWS = 1000, 32, 2000


class ClusteringThompson(FamilyLearner[FamilyParams]):
    """Samples a family of like paths, and then a path in it (Carlsson, Dubhashi and Johansson, 2021, Thompson
    Sampling for Bandits with Clustered Arms).

    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("clustering+thompson", listed([("fetch", "llm"), ("cache", "ocr")]))
    >>> for _ in range(20):
    ...     simulation.report(Run.of(("fetch", "parse"), True))
    ...     simulation.report(Run.of(("cache", "regex"), False))
    >>> simulation.answer().chances.round(1).tolist()
    [1.0, 0.0]
    """

    name = "clustering+thompson"
    summary = "Samples a family of like paths, and then a path in it."
    params_type = FamilyParams

    def answer(self, question: Question) -> Answer:
        return rationed(self.evidence, question, self.weigh)

    def weigh(self, menu: Menu, question: Question) -> Answer:
        standing = self.standing(menu, len(question.done))
        rounds, leaders = min(max(MAX_DRAWS // len(menu), MIN_ROUNDS), MAX_ROUNDS), standing.leaders

        def draws(means: Floats, runs: Floats, penalties: Floats) -> Floats:
            rewards = means * runs
            return question.rng.beta(rewards + 1, runs - rewards + 1, (rounds, len(runs))) - penalties

        # A family is as good as its best path, and as sure as all its runs make it.
        chosen = draws(standing.means[leaders], standing.family_runs, standing.penalties[leaders]).argmax(
            axis=1
        )
        members = standing.families == chosen[:, None]
        winners = np.where(members, draws(standing.means, standing.runs, standing.penalties), -np.inf)
        chances = np.bincount(winners.argmax(axis=1), minlength=len(menu)) / rounds

        def reason(position: int) -> str:
            share = chances[standing.families == standing.families[position]].sum()
            return f"its family is best in {share:.0%} of draws, and it in {chances[position]:.0%}"

        return Answer(menu, chances, standing.values, reason)
