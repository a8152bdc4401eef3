"""Maximum-entropy inverse reinforcement learning: do as the experts would."""

import heapq
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Answer, Params, Question
from trodden_learners.core.run import EDGE, Context, Floats, Path, Run
from trodden_learners.core.space import Menu
from trodden_learners.features.window import Window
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
    # The latest paths of experts, which a search of a large space must not miss.
    latest: list[Path]


def with_older(recent: list[Demonstration], totals: dict[Path, float]) -> list[Demonstration]:
    """Adds what the counts know of earlier ones. Those lack contexts, so they never outweigh the rest."""
    for shown in recent:
        if not shown.done and shown.path in totals:
            totals[shown.path] -= shown.weight
    older = [
        path for path in heapq.nlargest(OLDER_PATHS, totals, key=totals.__getitem__) if totals[path] > 1e-6
    ]
    share = min((len(recent) or WINDOW) / sum(totals[path] for path in older), 1.0) if older else 0.0
    return recent + [Demonstration(path, 0, share * totals[path]) for path in older]


class Irl(FittedLearner[IrlParams, Imitation]):
    """Finds rewards on transitions, by context, under which the experts' runs are likeliest. A path's chance
    rises with its summed reward, and with its own measured value.

    Ziebart, Maas, Bagnell and Dey (2008), "Maximum Entropy Inverse Reinforcement Learning".

    >>> from dataclasses import replace
    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> quick, careful = ("draft", "send"), ("draft", "review", "send")
    >>> simulation = Simulation("irl", listed([quick, careful]))
    >>> for path, to in [(quick, "team"), (careful, "client")] * 10:
    ...     simulation.report(replace(Run.of(path, True), context={"to": to}, expert=True))
    >>> simulation.choose(context={"to": "client"})
    ('draft', 'review', 'send')
    """

    name = "irl"
    summary = "Infers what experts are after from their runs, and does likewise."
    params_type = IrlParams
    personal = True
    stored = {"experts": Window, "successes": Window}

    def __init__(self, evidence: Evidence, params: IrlParams) -> None:
        super().__init__(evidence, params)
        self.experts, self.successes = Window(WINDOW), Window(WINDOW)

    def observe(self, run: Run) -> None:
        if run.expert:
            self.experts.add(run, run.context, None, rare=True)
        elif run.success and run.reward > 0:
            self.successes.add(run, run.context, None)

    @property
    def has_experts(self) -> bool:
        return self.experts.runs > 0 or self.evidence.total.experts > 0

    def job(self) -> Callable[[], Imitation | None]:
        of_experts, ridge = self.has_experts, self.params.regularization
        read = (self.experts if of_experts else self.successes).reader()
        totals = {
            path: float(tally.experts) if of_experts else min(tally.reward, tally.successes)
            for path, tally in self.evidence.paths.items()
        }

        def work() -> Imitation | None:
            kept, features = read()
            recent = [Demonstration(run.path, run.done, 1.0 if of_experts else run.reward) for run in kept]
            shown = with_older(recent, totals)
            if not shown:
                return None
            share = 1.0 if of_experts else min(STAND_IN_WEIGHT / sum(each.weight for each in shown), 1.0)
            weighted = [each._replace(weight=each.weight * share) for each in shown]
            # The evidence's own tuples take no more memory.
            shared = {path: path for path in totals}
            latest = [shared.get(run.path, run.path) for run in kept[-SHOWN:] if of_experts]
            return Imitation(TransitionRewards(weighted, features, ridge), of_experts, latest)

        return work

    def _rewards(self, model: Imitation, context: Context) -> Floats:
        window = self.experts if model.of_experts else self.successes
        return model.rewards.table(window.encoder.named(context, None))

    def answer(self, question: Question) -> Answer:
        menu, done, model = shortlist(self.evidence, question), len(question.done), self.model
        imitation = np.zeros(len(menu))
        if model is not None:
            table, states = self._rewards(model, question.context).tolist(), model.rewards.states
            if question.space.menu is None:
                likeliest = question.space.automaton.best(
                    lambda before, step: table[states.get(before, OTHER)][states.get(step, OTHER)]
                )
                shown = [path for path in model.latest if path in question.space]
                menu = Menu([*menu.paths, likeliest, *shown])
            walks = (model.rewards.walk(path, done) for path in menu.paths)
            imitation = np.array([sum([table[a][b] for a, b in pairwise(walk)]) for walk in walks])
        runs, reward = self.evidence.records(menu.paths, done)
        usual = (self.evidence.total.reward + 1) / (self.evidence.total.runs + 2)
        values = (reward + 2 * usual) / (runs + 2) - self.evidence.penalties(menu.paths, done)
        scores = (imitation + self.params.value_weight * values) / self.params.temperature
        weights = np.exp(scores - scores.max())
        # Imitating only its own successes, it would keep to the first path that worked.
        epsilon = 0.0 if self.has_experts else self.params.epsilon
        chances = (1 - epsilon) * weights / weights.sum() + epsilon / len(menu)

        def reason(position: int) -> str:
            if model is None:
                return "there are no runs to imitate yet, so paths go by their records"
            if chances[position] < min(2 * epsilon / len(menu), chances.max()):
                return f"{epsilon:.0%} of runs go to a path picked at random"
            whose = "the experts' runs" if model.of_experts else "the successful runs"
            if imitation[position] >= imitation.max():
                return f"no path is more like {whose} in this context"
            return f"its record and its likeness to {whose} earn it {chances[position]:.0%} of runs"

        return Answer(menu, chances, values, reason, warnings=() if self.has_experts else (NO_EXPERTS,))

    def insight(self, question: Question) -> dict[str, Any]:
        rows = []
        if self.model is not None:
            rewards = self.model.rewards
            table = self._rewards(self.model, question.context)
            names = {state: step for step, state in rewards.states.items() if step != EDGE}
            moves = (divmod(move, rewards.size) for move in rewards.moves.tolist())
            # None is the path's start or its end.
            rows = [
                {"from": names.get(before), "to": names.get(state), "reward": float(table[before, state])}
                for before, state in moves
                if OTHER not in (before, state)
            ]
        return super().insight(question) | {"transition_rewards": rows[:SHOWN]}
