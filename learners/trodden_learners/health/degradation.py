"""Whether the latest results are clearly worse than the earlier ones."""

import math
from collections.abc import Callable
from typing import NamedTuple

from trodden_learners.core.intervals import wilson
from trodden_learners.health.series import Series

# A steep fall shows in the latest few runs; a slight one needs more.
STEEP, USUAL, SLIGHT = 10, 30, 200
# The test is repeated after every run, so it is far stricter than the usual 5%.
FLUKE = 0.0002
LEAST_EARLIER_RUNS = 20
# So many successes in a row end a fall.
RECOVERY = 20


class Degradation(NamedTuple):
    """The latest stretch, which is what to expect now."""

    successes: int
    runs: int
    # The step that these are the results of, where a path is judged by one of its steps.
    step: str | None = None


def earlier_rate(whole: tuple[float, float], latest: tuple[int, int]) -> float:
    """The low end of a record without its latest stretch. Both are (successes, runs)."""
    successes, runs = whole[0] - latest[0], whole[1] - latest[1]
    return wilson(successes, runs).low if runs >= LEAST_EARLIER_RUNS else 0.0


def degradation(series: Series, usual_rate: Callable[[tuple[int, int]], float]) -> Degradation | None:
    """`usual_rate` gives the least that a stretch, as (successes, runs), could be expected to reach."""

    def fluke(stretch: tuple[int, int]) -> float:
        successes, runs = stretch
        return 1.0 if successes == runs else _chance_of_so_few(successes, runs, usual_rate(stretch))

    if all(series.results[-RECOVERY:]):
        return None
    usual = series.latest(USUAL)
    chance, stretch = min((fluke(each), each) for each in (series.latest(STEEP), usual))
    # An outage that has ended stays in the longest stretch for long, so the latest runs must be low too.
    if chance >= FLUKE and fluke(stretch := series.latest(SLIGHT)) < FLUKE:
        chance = 0.0 if usual[0] < usual[1] * usual_rate(stretch) else 1.0
    return Degradation(*stretch) if chance < FLUKE else None


def _chance_of_so_few(successes: int, runs: int, rate: float) -> float:
    """Exact up to FLUKE. A normal approximation would take one failure of a near-perfect path for a fall."""
    if successes >= rate * runs:
        return 1.0
    total = 0.0
    for count in range(successes, -1, -1):
        total += math.comb(runs, count) * rate**count * (1 - rate) ** (runs - count)
        if total >= FLUKE:
            break
    return total
