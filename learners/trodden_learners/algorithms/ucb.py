"""UCB1."""

import math

import numpy as np
from pydantic import Field

from trodden_learners.core.learner import Answer, Learner, Params, Question, share_best
from trodden_learners.core.run import Floats
from trodden_learners.core.space import Menu
from trodden_learners.models.shortlist import rationed


class UcbParams(Params):
    c: float = Field(0.5, ge=0, le=100, description="The weight of the bonus for little-tried paths.")


def upper_bounds(means: Floats, runs: Floats, total: float, c: float) -> Floats:
    """Infinite for a path that was never tried."""
    bonus = c * np.sqrt(math.log(max(total, 1.0)) / np.maximum(runs, 1e-300))
    return np.where(runs > 0, means + bonus, np.inf)


def ucb_answer(menu: Menu, runs: Floats, reward: Floats, penalties: Floats, total: float, c: float) -> Answer:
    values = np.where(runs > 0, reward / np.maximum(runs, 1e-300), 0.5) - penalties

    def reason(position: int) -> str:
        if not runs[position]:
            return "untried paths go first"
        if values[position] >= values[runs > 0].max():
            return "it has the best average, even with a bonus for the less tried"
        return "it has been tried too little to rule out that it is the best"

    return Answer(menu, share_best(upper_bounds(values, runs, total, c)), values, reason)


class Ucb(Learner[UcbParams]):
    """The highest mean + c × √(ln N ÷ n), so a little-tried path gets its turn (Auer, Cesa-Bianchi and
    Fischer, 2002, Finite-time Analysis of the Multiarmed Bandit Problem).

    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("ucb", listed([("ocr",), ("parse",)]))
    >>> for step, worked in [("ocr", True), ("ocr", False)] + [("parse", True)] * 200:
    ...     simulation.report(Run.of((step,), worked))
    >>> simulation.choose()
    ('ocr',)
    """

    name = "ucb"
    summary = "The highest mean value plus an exploration bonus; untried paths first."
    params_type = UcbParams

    def answer(self, question: Question) -> Answer:
        return rationed(self.evidence, question, self.weigh)

    def weigh(self, menu: Menu, question: Question) -> Answer:
        done = len(question.done)
        runs, reward = self.evidence.records(menu.paths, done)
        total = runs.sum() if done else self.evidence.total.runs
        return ucb_answer(menu, runs, reward, self.evidence.penalties(menu.paths, done), total, self.params.c)
