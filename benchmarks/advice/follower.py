"""An agent that does as it is advised, and reports each run."""

import random

from trodden_learners.advice.history import Step
from trodden_learners.advice.model import RunModel
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Params
from trodden_learners.core.run import Run, StepDetail


class Follower:
    def __init__(self, tools: list[str], seed: int) -> None:
        self.model = RunModel(Evidence(), Params())
        self._tools, self._dice, self._gave_up = tools, random.Random(seed), False

    def choose(self, steps: list[Step]) -> str | None:
        advice = self.model.advise(steps, {}, None, self._tools)
        (move,) = self._dice.choices(advice.moves, [move.probability for move in advice.moves])
        self._gave_up = advice.give_up
        return None if advice.give_up else move.step

    def report(self, steps: list[Step], success: bool) -> None:
        path, verdicts = tuple(step.name for step in steps), tuple(not step.failed for step in steps)
        run = Run(path, success, verdicts, float(success), gave_up=self._gave_up and not success)
        run.details, self._gave_up = tuple(StepDetail(error=step.error) for step in steps), False
        self.model.observe(run)
