"""Maximum-entropy inverse reinforcement learning: do as the experts would (Ziebart et al., 2008)."""

import heapq
from collections import deque
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Answer, Params, Question
from trodden_learners.core.run import EDGE, Path, Run
from trodden_learners.core.space import Menu
from trodden_learners.models.fitted import FittedLearner
from trodden_learners.models.maxent import OTHER, Demonstration, TransitionRewards
from trodden_learners.models.shortlist import shortlist

WINDOW, OLDER_PATHS = 1000, 200
# Successful runs stand in for at most this many demonstrations, so that other paths keep a chance.
STAND_IN_WEIGHT = 30.0
SHOWN = 50
NO_EXPERTS = "No run is marked as expert, so irl imitates the successful runs."


class IrlParams(Params):
    regularization: float = Field(0.1, ge=0.001, le=1000, description="How much the rewards are held back.")
    temperature: float = Field(
        0.7, ge=0.01, le=100, description="1 is as varied as the experts; less is surer."
    )
    epsilon: float = Field(
        0.1, ge=0, le=1, description="While no run is expert: the chance of a path picked at random."
    )
    value_weight: float = Field(
        10, ge=0, le=1000, description="How much a path's measured value counts beside imitation."
    )


class Imitation(NamedTuple):
    rewards: TransitionRewards
    of_experts: bool


def with_older(recent: list[Demonstration], totals: dict[Path, float]) -> list[Demonstration]:
    """Adds what the counts know of earlier ones. Those lack contexts, so they never outweigh the rest."""
    for shown in recent:
        if not shown.done and shown.path in totals:
            totals[shown.path] -= shown.weight
    older = [
        path for path in heapq.nlargest(OLDER_PATHS, totals, key=totals.__getitem__) if totals[path] > 1e-6
    ]
    share = min((len(recent) or WINDOW) / sum(totals[path] for path in older), 1.0) if older else 0.0
    return recent + [Demonstration(path, 0, {}, share * totals[path]) for path in older]


class Irl(FittedLearner[IrlParams, Imitation]):
    name = "irl"
    summary = "Infers what experts are after from their runs, and does likewise."
    params_type = IrlParams
    personal = True

    def __init__(self, evidence: Evidence, params: IrlParams) -> None:
        super().__init__(evidence, params)
        self.experts: deque[Demonstration] = deque(maxlen=WINDOW)
        self.successes: deque[Demonstration] = deque(maxlen=WINDOW)

    def observe(self, run: Run) -> None:
        if run.expert:
            self.experts.append(Demonstration(run.path, run.done, run.context, 1.0))
        elif run.success and run.reward > 0:
            self.successes.append(Demonstration(run.path, run.done, run.context, run.reward))

    @property
    def has_experts(self) -> bool:
        return bool(self.experts) or self.evidence.total.experts > 0

    def job(self) -> Callable[[], Imitation | None]:
        of_experts, ridge = self.has_experts, self.params.regularization
        recent = list(self.experts if of_experts else self.successes)
        totals = {
            path: float(tally.experts) if of_experts else min(tally.reward, tally.successes)
            for path, tally in self.evidence.paths.items()
        }

        def work() -> Imitation | None:
            shown = with_older(recent, totals)
            if not shown:
                return None
            share = 1.0 if of_experts else min(STAND_IN_WEIGHT / sum(each.weight for each in shown), 1.0)
            weighted = [each._replace(weight=each.weight * share) for each in shown]
            return Imitation(TransitionRewards(weighted, ridge), of_experts)

        return work

    def answer(self, question: Question) -> Answer:
        menu, done, model = shortlist(self.evidence, question), len(question.done), self.model
        liking = np.zeros(len(menu))
        if model is not None:
            table, states = model.rewards.table(question.context).tolist(), model.rewards.states
            if question.space.menu is None:
                likeliest = question.space.automaton.best(
                    lambda before, step: table[states.get(before, OTHER)][states.get(step, OTHER)]
                )
                shown = [each.path for each in list(self.experts)[-SHOWN:] if each.path in question.space]
                menu = Menu([*menu.paths, likeliest, *shown])
            walks = (model.rewards.walk(path, done) for path in menu.paths)
            liking = np.array([sum([table[a][b] for a, b in pairwise(walk)]) for walk in walks])
        runs, reward = self.evidence.records(menu.paths, done)
        usual = (self.evidence.total.reward + 1) / (self.evidence.total.runs + 2)
        values = (reward + 2 * usual) / (runs + 2) - self.evidence.penalties(menu.paths, done)
        scores = (liking + self.params.value_weight * values) / self.params.temperature
        odds = np.exp(scores - scores.max())
        # Imitating only its own successes, it would keep to the first path that worked.
        epsilon = 0.0 if self.has_experts else self.params.epsilon
        chances = (1 - epsilon) * odds / odds.sum() + epsilon / len(menu)

        def reason(position: int) -> str:
            if model is None:
                return "there are no runs to imitate yet, so paths go by their records"
            if chances[position] < min(2 * epsilon / len(menu), chances.max()):
                return f"{epsilon:.0%} of runs go to a path picked at random"
            whose = "the experts' runs" if model.of_experts else "the successful runs"
            if liking[position] >= liking.max():
                return f"no path is more like {whose} in this context"
            return f"its record and its likeness to {whose} earn it {chances[position]:.0%} of runs"

        return Answer(menu, chances, values, reason, warnings=() if self.has_experts else (NO_EXPERTS,))

    def insight(self, question: Question) -> dict[str, Any]:
        rows = []
        if self.model is not None:
            rewards = self.model.rewards
            table = rewards.table(question.context)
            names = {state: step for step, state in rewards.states.items() if step != EDGE}
            moves = (divmod(move, rewards.size) for move in rewards.moves.tolist())
            # None is the path's start or its end.
            rows = [
                {"from": names.get(before), "to": names.get(state), "reward": float(table[before, state])}
                for before, state in moves
                if OTHER not in (before, state)
            ]
        return super().insight(question) | {"transition_rewards": rows[:SHOWN]}
