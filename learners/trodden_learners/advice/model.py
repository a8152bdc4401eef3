"""The model of a task's open-ended runs."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from trodden_learners.advice.history import Feature, Step, states, steps_of
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.intervals import Estimate, wilson
from trodden_learners.core.learner import Observer, Params
from trodden_learners.core.run import EDGE, Context, Run
from trodden_learners.core.tallies import make_room

MAX_STATES = 2048
EXPLORATION = 0.1


class Move(NamedTuple):
    # None is to finish now.
    step: str | None
    probability: float
    usual: float
    success: Estimate


class Advice(NamedTuple):
    # The likeliest first. Their probabilities sum to 1.
    moves: list[Move]
    success: Estimate
    give_up: bool


class RunModel(Observer[Params]):
    name = "next"
    plans_jobs = True
    stored = {"runs": int, "counts": dict[Feature, dict[str, tuple[int, int]]]}

    def __init__(self, evidence: Evidence, params: Params) -> None:
        super().__init__(evidence, params)
        self.runs = 0
        self.counts: dict[Feature, dict[str, tuple[int, int]]] = {}

    def observe(self, run: Run) -> None:
        if run.gave_up:
            return
        self.runs += 1
        steps = steps_of(run)
        for state, step in zip(states(steps), [*(step.name for step in steps), EDGE], strict=True):
            if (key := next(reversed(state))) not in self.counts:
                make_room(self.counts, MAX_STATES, len)
            counts = self.counts.setdefault(key, {})
            successes, runs = counts.get(step, (0, 0))
            counts[step] = (successes + run.success, runs + 1)

    def chances(self, steps: Sequence[Step], context: Context, user: str | None) -> list[Estimate]:
        """That the run ends well, before its first step and after each."""
        seen = [self.counts.get(next(reversed(state)), {}).values() for state in states(steps)]
        return [wilson(sum(won for won, _ in each), sum(runs for _, runs in each)) for each in seen]

    def advise(
        self,
        steps: Sequence[Step],
        context: Context,
        user: str | None,
        tools: Sequence[str] | None = None,
        blocked: Collection[str] = (),
        give_up_below: float = 0.0,
    ) -> Advice:
        counts = self.counts.get(next(reversed(next(states(steps, len(steps))))), {})
        offered = dict.fromkeys([*(counts if tools is None else tools), EDGE])
        seen = {step: counts.get(step, (0, 0)) for step in offered if step not in blocked}
        best, won = max(seen, key=lambda step: wilson(*seen[step]).high), sum(won for won, _ in seen.values())
        moves = [
            Move(
                step or None,
                (1 - EXPLORATION) * (step == best) + EXPLORATION / len(seen),
                (tally[0] + 1 / len(seen)) / (won + 1),
                wilson(*tally),
            )
            for step, tally in seen.items()
        ]
        success = self.chances(steps, context, user)[-1]
        return Advice(
            sorted(moves, key=lambda move: -move.probability), success, success.high < give_up_below
        )
