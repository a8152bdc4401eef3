"""The learner that needs no settings."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from trodden_learners.auto.adviser import Adviser
from trodden_learners.auto.insight import learned
from trodden_learners.auto.model import Forecast, Model
from trodden_learners.auto.plan import Plan
from trodden_learners.auto.policy import chances_of
from trodden_learners.auto.priming import prime
from trodden_learners.auto.search import search
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.intervals import Z95, Estimate
from trodden_learners.core.learner import Answer, Learner, Params, Question
from trodden_learners.core.run import Floats, Run
from trodden_learners.core.space import Menu

REMEMBERED_PLANS = 4
# A path that has never run is hoped to cost this share of what is expected.
HOPED_COST = 0.5


class Auto(Learner[Params]):
    """Bayesian logistic models of steps, pairs, paths, context and users, whose priors are learned from the
    task itself, under a softened upper confidence bound. See docs/auto.md."""

    name = "auto"
    summary = (
        "Credits steps, notices clashes, uses context and like users, and follows change, with no settings."
    )
    personal = True
    stored = {"model": Model}

    def __init__(self, evidence: Evidence, params: Params) -> None:
        super().__init__(evidence, params)
        self.model = Model()
        # Set for a task that has links.
        self.transfer_prior: Adviser | None = None
        self._plans: dict[tuple[Menu, int], Plan] = {}

    @property
    def nbytes(self) -> int:
        return super().nbytes + sum(plan.nbytes for plan in self._plans.values())

    def prime(self, older: Evidence) -> None:
        prime(self.model, older)

    def observe(self, run: Run) -> None:
        self.model.learn(run)

    def answer(self, question: Question) -> Answer:
        model, user, done = self.model, question.user, len(question.done)
        context = model.layout.encoder.encode(question.context, user)
        if (menu := question.space.menu) is not None:
            plan = self._plan(menu, done)
        else:
            menu = search(model, self.evidence, question, context)
            if self.transfer_prior:
                menu = Menu([*menu.paths, *self.transfer_prior.favourites(self.evidence, question)])
            plan = Plan(menu.paths, done)
        forecast, credit = model.forecast(plan, context, user), None
        if self.transfer_prior:
            forecast, credit = self.transfer_prior.blend(model, plan, question, context, forecast, True)
        values = forecast.mean()
        charged = self.evidence.charges
        hoped_penalties: Floats | None = None
        if charged:
            penalties, hoped_penalties = self._penalties(plan)
            values -= penalties

        def record(at: int) -> Hashable | None:
            tally = self.evidence.paths.get(menu.paths[at])
            # Equal records here do not make paths equal when other tasks know more of them.
            if tally is None or done or not tally.runs or credit:
                return None
            return tally.runs, round(tally.reward, 9), charged and round(float(penalties[at]), 9)

        chances = chances_of(forecast, hoped_penalties, model.runs, model.unknowns, record)
        success = model.forecast(plan, context, user, reward=False) if model.graded else forecast
        if self.transfer_prior and model.graded:
            success = self.transfer_prior.blend(model, plan, question, context, success, False)[0]
        runs = model.runs

        def reason(at: int) -> str:
            if len(menu) == 1:
                return "it is the only path allowed"
            borrowed = credit(at) if credit else ""
            return own_reason(at, bool(runs or borrowed)) + borrowed

        def own_reason(at: int, informed: bool) -> str:
            if not informed:
                return "nothing is known yet, so every path deserves a try"
            if values[at] < values[values.argmax()] - 0.005:
                return "it may yet prove the best"
            measure = "value after cost and latency" if charged else "quality" if model.graded else ""
            where = " in this context" if question.context else "" if user is None else " for this user"
            return f"it has the best expected {measure}{where}" if measure else f"it is the best bet{where}"

        def estimate(at: int) -> Estimate:
            return Estimate(1.0, 1.0, 1.0) if 0 < done == len(menu.paths[at]) else _estimate(success, at)

        return Answer(menu, chances, values, reason, estimate)

    def insight(self, question: Question) -> dict[str, Any]:
        context = self.model.layout.encoder.encode(question.context, question.user)
        return super().insight(question) | learned(self.model, context)

    def restore(self) -> None:
        self._plans = {}

    def _plan(self, menu: Menu, done: int) -> Plan:
        plan = self._plans.pop((menu, done), None) or Plan(menu.paths, done)
        if len(self._plans) >= REMEMBERED_PLANS:
            del self._plans[next(iter(self._plans))]
        self._plans[menu, done] = plan
        return plan

    def _penalties(self, plan: Plan) -> tuple[Floats, Floats]:
        """What each path is expected to be charged, and what it may be hoped to be."""
        evidence = self.evidence
        if plan.charges is None or plan.charges[0] != evidence.version:
            penalties = evidence.penalties(plan.paths, plan.done)
            unrun = np.array([path not in evidence.paths for path in plan.paths])
            plan.charges = (evidence.version, penalties, np.where(unrun, HOPED_COST * penalties, penalties))
        return plan.charges[1:]


def _estimate(forecast: Forecast, at: int) -> Estimate:
    centre, variance = forecast.centre.item(at), forecast.variance.item(at)
    reach = Z95 * math.sqrt(variance)
    mean = 0.5 + 0.5 * math.tanh(0.5 * centre / math.sqrt(1 + math.pi / 8 * variance))
    low, high = 0.5 + 0.5 * math.tanh(0.5 * (centre - reach)), 0.5 + 0.5 * math.tanh(0.5 * (centre + reach))
    return Estimate(mean, min(low, mean), max(high, mean))
