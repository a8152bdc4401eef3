"""The learner that needs no settings."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
from cachetools import LRUCache

from trodden_learners.auto import jobs
from trodden_learners.auto.design import MenuDesign
from trodden_learners.auto.external_prior import ExternalPrior
from trodden_learners.auto.insight import learned
from trodden_learners.auto.joint_failure import JointFailure
from trodden_learners.auto.model import Model
from trodden_learners.auto.planning import Planner
from trodden_learners.auto.policy import chances_of, thrifty
from trodden_learners.auto.priming import prime
from trodden_learners.auto.search import detours, search
from trodden_learners.auto.trials import Trials
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.intervals import Estimate
from trodden_learners.core.learner import Answer, Learner, Params, Question
from trodden_learners.core.run import Context, Floats, Run
from trodden_learners.core.space import Menu

REMEMBERED_DESIGNS = 4
# Costs vary, so when exploring a path is charged as if it had also had this many runs for nothing.
FREE_RUNS = 3
# A declared cost is trusted as much as so many runs.
DECLARED_RUNS = 30
_UNTAUGHT = JointFailure()


class Auto(Learner[Params]):
    """Bayesian logistic models of steps, pairs, paths, context and users, whose priors are learned from the
    task itself. It chooses by a softened upper confidence bound, after MOSS (Audibert and Bubeck, 2009,
    Minimax Policies for Adversarial and Stochastic Bandits). See docs/auto.md.

    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import PathSpace
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("auto", PathSpace.of_stages([["fetch", "cache"], ["ocr", "parse"]]))
    >>> for _ in range(20):
    ...     simulation.report(Run.of(("fetch", "ocr"), False, failed_at=1))
    ...     simulation.report(Run.of(("cache", "parse"), False, failed_at=0))
    >>> simulation.choose()
    ('fetch', 'parse')
    """

    name = "auto"
    summary = (
        "Credits steps, notices clashes, uses context and like users, and follows change, with no settings."
    )
    personal = follows_change = plans_jobs = True
    stored = {"model": Model, "joint": JointFailure | None}
    added = {"joint": None}

    def __init__(self, evidence: Evidence, params: Params) -> None:
        super().__init__(evidence, params)
        self.model = Model()
        # Made at the first later attempt.
        self.joint: JointFailure | None = None
        # Set for a task that has links.
        self.transfer_prior: ExternalPrior | None = None
        self._designs: LRUCache[tuple[Menu, int], MenuDesign] = LRUCache(REMEMBERED_DESIGNS)

    @property
    def nbytes(self) -> int:
        return super().nbytes + sum(design.nbytes for design in self._designs.values())

    def prime(self, older: Evidence) -> None:
        prime(self.model, older)

    def observe(self, run: Run) -> None:
        if run.tried:
            self.joint = self.joint or JointFailure()
            jobs.learn_later(self.model, self.joint, run)
        else:
            self.model.learn(run)

    def answer(self, question: Question) -> Answer:
        model, user, done = self.model, question.user, len(question.done)
        context = model.layout.encoder.encode(question.context, user)
        if (menu := question.space.menu) is not None:
            design = self._design(menu, done)
        else:
            menu = search(model, self.evidence, question, context)
            if self.transfer_prior:
                menu = Menu([*menu.paths, *self.transfer_prior.favourites(self.evidence, question)])
            if question.tried or question.attempts_left > 1:
                menu = Menu([*menu.paths, *detours(model, self.evidence, question)])
            design = MenuDesign(menu.paths, done)
        forecast, credit = model.forecast(design, context, user), None
        if self.transfer_prior:
            forecast, credit = self.transfer_prior.blend(model, design, question, context, forecast, True)
        success = model.forecast(design, context, user, reward=False) if model.graded else forecast
        if self.transfer_prior and model.graded:
            success = self.transfer_prior.blend(model, design, question, context, success, False)[0]
        values = forecast.mean()
        charged = self.evidence.charges
        optimistic_penalties: Floats | None = None
        if charged:
            penalties, optimistic_penalties = self._penalties(design, question.context)
        is_job, planner = bool(question.tried) or question.attempts_left > 1, None
        if is_job or self.joint:
            joint = self.joint or _UNTAUGHT
            rewards = values / np.maximum(success.mean(), values) if model.graded else 1.0
            charges = np.zeros(len(menu)) if optimistic_penalties is None else optimistic_penalties
            planner = Planner(joint, menu, Trials(model, design, context), success, rewards, charges)
            stage = planner.stage(jobs.history_of(model, joint, question.tried, context))
            success = stage.paths
            values = success.mean() * rewards
        if charged:
            values -= penalties

        def record(at: int) -> Hashable | None:
            tally = self.evidence.paths.get(menu.paths[at])
            # Equal records do not make paths equal in every context, nor when other tasks know more.
            if tally is None or done or not tally.runs or credit or question.context:
                return None
            return tally.runs, round(tally.reward * 1e9), charged and round(penalties.item(at) * 1e9)

        give_up = 0.0
        if planner and is_job:
            chances, give_up = jobs.choose(planner, stage, question.attempts_left, question.explores)
        else:
            if self.evidence.has_goal and optimistic_penalties is not None:
                forecast = thrifty(forecast, optimistic_penalties)
            chances = chances_of(forecast, optimistic_penalties, model.runs, model.unknowns, record)
        runs = model.runs

        def reason(at: int) -> str:
            if len(menu) == 1:
                return "it is the only path allowed"
            borrowed = credit(at) if credit else ""
            return own_reason(at, bool(runs or borrowed)) + borrowed

        def own_reason(at: int, informed: bool) -> str:
            if not informed:
                return "nothing is known yet, so every path deserves a try"
            if values.item(at) < values.item(values.argmax()) - 0.005:
                if question.attempts_left > 1 and at == chances.argmax():
                    return "it begins the most promising order of attempts"
                return "it may yet prove the best"
            measure = "value after cost and latency" if charged else "quality" if model.graded else ""
            where = " in this context" if question.context else "" if user is None else " for this user"
            where += " after what has failed" if question.tried else ""
            return f"it has the best expected {measure}{where}" if measure else f"it is the best bet{where}"

        def estimate(at: int) -> Estimate:
            return Estimate(1.0, 1.0, 1.0) if 0 < done == len(menu.paths[at]) else success.estimate(at)

        sequel = partial(jobs.sequel, planner, stage, question.attempts_left) if planner else None
        return Answer(menu, chances, values, reason, estimate, give_up=give_up, sequel=sequel)

    def insight(self, question: Question) -> dict[str, Any]:
        context = self.model.layout.encoder.encode(question.context, question.user)
        return super().insight(question) | learned(self.model, context)

    def restore(self) -> None:
        self._designs.clear()

    def _design(self, menu: Menu, done: int) -> MenuDesign:
        if (design := self._designs.get((menu, done))) is None:
            design = MenuDesign(menu.paths, done)
            # A task that declares no paths gets a longer menu with each new one.
            for other, other_done in list(self._designs):
                if other_done == done and menu.paths[: len(other)] == other.paths:
                    design.take_over(self._designs.pop((other, done)))
                    break
            self._designs[menu, done] = design
        return design

    def _penalties(self, design: MenuDesign, context: Context) -> tuple[Floats, Floats]:
        """What each path is expected to be charged, and what it is charged when exploring."""
        evidence, paths, weights = self.evidence, design.paths, self.evidence.weights(context)
        if design.charges is None or design.charges[0] != evidence.version:
            amounts = np.array(
                [[evidence.expected(each, path, design.done) for path in paths] for each in weights]
            )
            runs = np.array([tally.mentions if (tally := evidence.paths.get(path)) else 0 for path in paths])
            if evidence.expected_costs:
                runs += DECLARED_RUNS * np.array([evidence.is_priced(path) for path in paths])
            design.charges = (evidence.version, amounts, (runs + 1) / (runs + 1 + FREE_RUNS))
        penalties = np.dot(list(weights.values()), design.charges[1])
        return penalties, penalties * design.charges[2]
