"""Thompson sampling."""

import numpy as np
from pydantic import Field

from trodden_learners.core.learner import Answer, Learner, Params, Question
from trodden_learners.core.run import Floats
from trodden_learners.core.space import Menu
from trodden_learners.models.shortlist import rationed

MAX_ROUNDS, MIN_ROUNDS, MAX_DRAWS = 2000, 32, 4000


class ThompsonParams(Params):
    prior_successes: float = Field(1, ge=0.01, le=1e6, description="Successes that each path starts with.")
    prior_failures: float = Field(1, ge=0.01, le=1e6, description="Failures that each path starts with.")


def chances_of_best(alpha: Floats, beta: Floats, penalties: Floats, rng: np.random.Generator) -> Floats:
    """How often each Beta draw, less its penalty, is the highest. Equal beliefs get equal chances."""
    rounds = min(max(MAX_DRAWS // len(alpha), MIN_ROUNDS), MAX_ROUNDS)
    winners = (rng.beta(alpha, beta, (rounds, len(alpha))) - penalties).argmax(axis=1)
    numbers: dict[tuple[float, ...], int] = {}
    beliefs = zip(alpha.tolist(), beta.tolist(), penalties.tolist(), strict=True)
    kinds = np.array([numbers.setdefault(belief, len(numbers)) for belief in beliefs])
    sizes = np.bincount(kinds)
    chances: Floats = (np.bincount(kinds[winners], minlength=len(sizes)) / sizes / rounds)[kinds]
    return chances


class Thompson(Learner[ThompsonParams]):
    """The highest draw from each path's Beta(successes + 1, failures + 1) (Thompson, 1933, On the Likelihood
    that One Unknown Probability Exceeds Another in View of the Evidence of Two Samples).

    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("thompson", listed([("ocr",), ("parse",)]))
    >>> for step, worked in [("ocr", True), ("parse", True), ("parse", True)]:
    ...     simulation.report(Run.of((step,), worked))
    >>> simulation.answer().chances.round(1).tolist()
    [0.4, 0.6]
    """

    name = "thompson"
    summary = "Each path as often as it is likely to be the best."
    params_type = ThompsonParams

    def belief(self, runs: Floats, reward: Floats) -> tuple[Floats, Floats]:
        return reward + self.params.prior_successes, runs - reward + self.params.prior_failures

    def answer(self, question: Question) -> Answer:
        return rationed(self.evidence, question, self.weigh)

    def weigh(self, menu: Menu, question: Question) -> Answer:
        done = len(question.done)
        alpha, beta = self.belief(*self.evidence.records(menu.paths, done))
        penalties = self.evidence.penalties(menu.paths, done)
        chances = chances_of_best(alpha, beta, penalties, question.rng)

        def reason(position: int) -> str:
            return f"it has a {chances[position]:.0%} chance of being the best"

        return Answer(menu, chances, alpha / (alpha + beta) - penalties, reason)
