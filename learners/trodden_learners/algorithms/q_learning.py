"""Q-learning: the state is the steps so far and a coarse context, and the action is the next step."""

import heapq
import math
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from pydantic import Field

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import EMPTY_LEARNER_BYTES, Answer, Learner, Question, share_best
from trodden_learners.core.run import EDGE, Path, Run
from trodden_learners.core.space import Menu
from trodden_learners.models.q_table import QTable, QTableParams, after
from trodden_learners.models.shortlist import shortlist
from trodden_learners.models.step_model import PATH_PRIOR_RUNS
from trodden_learners.models.step_posterior import StepPosterior

SHOWN_STATES, SHOWN_ACTIONS = 20, 10


class QParams(QTableParams):
    epsilon: float = Field(0.02, ge=0, le=1, description="The chance of a path picked at random.")
    optimism: float = Field(0.3, ge=0, le=100, description="The weight of the bonus for little-tried moves.")


def q_values(table: QTable, question: Question) -> list[dict[str, Any]]:
    """The first states' best actions. A step of None is stopping."""
    general, own = table.starts(question.context, question.done)
    return [
        {"after": list(steps), "step": step or None, "q": state.q[step], "visits": state.visits[step]}
        for steps, state in islice(table.walk(general if own is None else own, question.done), SHOWN_STATES)
        for step in heapq.nlargest(SHOWN_ACTIONS, state.q, key=state.q.__getitem__)
    ]


P = TypeVar("P", bound=QTableParams)


class QTableLearner(Learner[P]):
    personal = True
    stored = {"table": QTable}

    def __init__(self, evidence: Evidence, params: P) -> None:
        super().__init__(evidence, params)
        self.table = QTable(params)

    def restore(self) -> None:
        self.table.params = self.params

    @property
    def nbytes(self) -> int:
        return EMPTY_LEARNER_BYTES + self.table.nbytes

    def prime(self, older: Evidence) -> None:
        self.table.prime(older)

    def observe(self, run: Run) -> None:
        self.table.observe(run)

    def insight(self, question: Question) -> dict[str, Any]:
        return super().insight(question) | {"q_values": q_values(self.table, question)}


class QLearning(QTableLearner[QParams]):
    """Q(s, a) ← Q + α (r + γ max Q(s′, ·) − Q), where a success earns 1 and a failure −1. A slight cost for
    each step breaks ties between equally reliable paths.

    Watkins and Dayan (1992), "Q-learning".

    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> short, long = ("fetch", "parse"), ("fetch", "clean", "parse")
    >>> simulation = Simulation("q_learning", listed([long, short]), {"epsilon": 0.0})
    >>> for path in [long, short] * 10:
    ...     simulation.report(Run.of(path, True))
    >>> simulation.choose()
    ('fetch', 'parse')
    """

    name = "q_learning"
    summary = "Learns the worth of each next step; of equally reliable paths it takes the shorter."
    params_type = QParams

    def greedy_path(self, key: int, question: Question) -> Path:
        """The best allowed action at each state, as far as the table reaches."""
        automaton, path = question.space.automaton, question.done
        place = automaton.follow(path)
        while place is not None and (state := self.table.states.get(key)):
            moves = automaton.moves[place]
            allowed = [step for step in state.q if step in moves or (step == EDGE and automaton.ends[place])]
            if not allowed:
                break
            step = max(allowed, key=state.q.__getitem__)
            if step == EDGE:
                return path
            path, place, key = (*path, step), moves[step], after(key, (step,))
        return automaton.sample(question.rng, path)

    def answer(self, question: Question) -> Answer:
        menu, posterior = shortlist(self.evidence, question), StepPosterior(self.evidence, question)
        starts = self.table.starts(question.context, question.done)
        if question.space.menu is None:
            menu = Menu(
                [*menu.paths, *(self.greedy_path(key, question) for key in starts if key is not None)]
            )
        values, runs = np.array([self.table.worth(starts, path, posterior) for path in menu.paths]).T
        deviations = 1 / np.sqrt(runs + 1)
        if question.space.menu is None:
            # Untried and once-lucky paths never run out here, so the step model judges the little-tried.
            by_steps, deviations = posterior.beliefs(menu.paths)
            values = by_steps + (values - by_steps) * runs / (runs + PATH_PRIOR_RUNS)
        bonus = self.params.optimism * math.sqrt(math.log(self.evidence.total.runs + 2)) * deviations
        greedy, epsilon = share_best(values + bonus), self.params.epsilon

        def reason(position: int) -> str:
            if not greedy[position]:
                return f"{epsilon:.0%} of runs go to a path picked at random"
            if values[position] < values.max() or not runs[position]:
                return "one of its moves has been tried too little to judge"
            return "each of its steps has the highest Q-value"

        return Answer(menu, (1 - epsilon) * greedy + epsilon / len(menu), values, reason)
