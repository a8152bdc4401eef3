"""Success against cost. As in `lines.py`, places are percentages of the chart's width and height."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trodden.dashboard.charts.lines import Point, Tick, through
from trodden.dashboard.formats import bounds, number, percent, spelt
from trodden.tasks.frontier import Choices
from trodden_learners.core.goal import Goal
from trodden_learners.core.run import Path

# Where the dearest is this many times the cheapest, an even scale would heap the cheap ones together.
LOGARITHMIC_FROM = 25
LINE_PARTS = 80


class Dot(NamedTuple):
    x: float
    y: float
    # The ends of its interval.
    top: float
    bottom: float
    # A letter and a tone.
    name: tuple[str, str] | None
    too_slow: bool
    reading: str


class FrontierChart(NamedTuple):
    dots: list[Dot]
    line: str
    now: Point | None
    # The right and the lower edge of the part where the goal's cost and success hold.
    goal: Point | None
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    logarithmic: bool


class _CostScale:
    def __init__(self, costs: Sequence[float]) -> None:
        least, most = min(costs), max(costs)
        self.logarithmic = least > 0 and most >= LOGARITHMIC_FROM * least
        if self.logarithmic:
            self.left, self.right = math.log10(least) - 0.15, math.log10(most) + 0.15
            powers = range(math.ceil(self.left), math.floor(self.right) + 1)
            digits = (1, 3) if len(powers) < 3 else (1,)
            every = powers[:: math.ceil(len(powers) / 5)]
            self.marks = [digit * 10.0**power for power in every for digit in digits]
        else:
            self.left, self.right = 0.0, 1.08 * most
            power = 10.0 ** math.floor(math.log10(self.right / 5))
            step = next(digit * power for digit in (1, 2, 5, 10) if 5 * digit * power >= self.right)
            self.marks = [step * at for at in range(6)]

    def across(self, cost: float) -> float:
        place = math.log10(cost) if self.logarithmic else cost
        return round(100 * (place - self.left) / (self.right - self.left), 2)

    def cost_at(self, share: float) -> float:
        place = self.left + share * (self.right - self.left)
        return 10**place if self.logarithmic else place


def frontier_chart(
    choices: Choices, goal: Goal, now: Point | None, named: Mapping[Path, tuple[str, str]]
) -> FrontierChart | None:
    """`now` is a cost and a success. None where there is no cost to draw by."""
    plans = [plan for plan in choices.alone if plan.paths[0] not in choices.uncosted]
    if not any(plan.cost > 1e-15 for plan in plans):
        return None
    corners = choices.frontier.corners
    spots = [(plan.cost, plan.success.mean) for plan in plans] + [mix[:2] for mix in corners]
    costs, successes = map(list, zip(*spots, *([now] if now else []), strict=True))
    # A limit far above every cost binds nothing, and would only squeeze the chart.
    limit = goal.max_cost if goal.max_cost and goal.max_cost < 2 * max(costs) else None
    scale = _CostScale([*costs, *([limit] if limit else [])])
    lowest = min(*successes, goal.min_success or 1)
    step = next((step for step in (0.01, 0.02, 0.05, 0.1, 0.15, 0.2) if 1 - 3.8 * step <= lowest), 0.25)

    def down(success: float) -> float:
        return round(min(100 * (1 - success) / (4 * step), 100), 2)

    dots = [
        Dot(
            scale.across(plan.cost),
            down(plan.success.mean),
            down(plan.success.high),
            down(plan.success.low),
            named.get(plan.paths[0]),
            not plan.is_quick,
            f"{spelt(plan.paths[0])}\n"
            f"{percent(plan.success.mean)} ({bounds(plan.success)}) for {number(plan.cost)}",
        )
        for plan in reversed(plans)
    ]
    along = {
        *(mix.cost for mix in corners),
        *(scale.cost_at(at / LINE_PARTS) for at in range(LINE_PARTS + 1)),
    }
    best = ((cost, choices.frontier.best_for(cost)) for cost in sorted(along))
    line = [(scale.across(cost), down(mix.success)) for cost, mix in best if mix]
    corner = (scale.across(limit) if limit else 100, down(goal.min_success or 0))
    return FrontierChart(
        sorted(dots, key=lambda dot: dot.name is not None),
        through(line) if line else "",
        now and (scale.across(now[0]), down(now[1])),
        corner if limit or goal.min_success else None,
        [Tick(at, number(cost)) for cost in scale.marks if (at := scale.across(cost)) <= 100],
        [Tick(25 * at, percent(1 - at * step)) for at in range(5)],
        scale.logarithmic,
    )
