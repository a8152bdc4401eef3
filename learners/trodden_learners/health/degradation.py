"""Whether the latest results are clearly worse than the earlier ones, and whether they are back."""

import math
from collections.abc import Callable
from typing import NamedTuple

from trodden_learners.core.intervals import wilson
from trodden_learners.health.series import Series

# A steep fall shows in the latest few runs; a slight one needs more.
STEEP, USUAL, SLIGHT = 10, 30, 200
# The test is repeated after every run, so it is far stricter than the usual 5%.
FLUKE = 0.0002
# An alarm wakes somebody, so it takes more.
ALARM = 0.000005
LEAST_EARLIER_RUNS = 20
# So many successes in a row end a fall.
RECOVERY = 20
# Fewer failures in a row are a hiccup, however good the record.
LEAST_STREAK = 3
# What has never worked has no usual rate to get back to, and must reach this one.
WORKING = 0.25

# Successes and runs.
Stretch = tuple[int, int]
# The least rate that a latest stretch could be expected to reach.
UsualRate = Callable[[Stretch], float]


class Degradation(NamedTuple):
    """The latest stretch, which is what to expect now."""

    successes: int
    runs: int
    # The step that these are the results of, where a path is judged by one of its steps.
    step: str | None = None


class Alarm(NamedTuple):
    """The stretch that raised it."""

    successes: int
    runs: int
    # The rate that it must get back to. It is 0 for what has hardly ever worked.
    usual: float
    # Whether these were later attempts.
    later: bool = False


def earlier_rate(whole: tuple[float, float], latest: Stretch) -> float:
    """The low end of a record without its latest stretch. Both are (successes, runs)."""
    successes, runs = whole[0] - latest[0], whole[1] - latest[1]
    return wilson(successes, runs).low if runs >= LEAST_EARLIER_RUNS else 0.0


def degradation(series: Series, usual_rate: UsualRate) -> Degradation | None:
    if stretch := _low_stretch(series, usual_rate, FLUKE):
        return Degradation(*stretch)
    return Degradation(*series.latest(STEEP)) if _fatal_streak(series, usual_rate) else None


def alarm(series: Series, usual_rate: UsualRate, after: int = 0) -> Alarm | None:
    """A degradation that is beyond doubt, on the runs numbered above `after`."""
    if degradation(series, usual_rate) is None:
        return None
    runs = series.by_run(after)
    stretch = _fatal_streak(runs, usual_rate) or _low_stretch(runs, usual_rate, ALARM)
    return stretch and Alarm(*stretch, usual_rate(stretch))


def never_works(series: Series, whole: tuple[float, float], after: int = 0) -> Alarm | None:
    """What is broken from the start has no record to fall from."""
    is_dead = whole[0] * USUAL <= whole[1] and series.by_run(after).streak >= USUAL
    return Alarm(0, USUAL, 0.0) if is_dead else None


def has_recovered(series: Series, raised: Alarm, after: int) -> bool:
    """Whether the runs numbered above `after` are back at the usual rate, and too good for the fallen one."""
    since = series.by_run(after)
    failing = 1 - (raised.successes + 0.5) / (raised.runs + 1)
    for successes, runs in map(since.latest, (RECOVERY, USUAL, 2 * USUAL, SLIGHT)):
        is_usual = runs >= RECOVERY and successes >= (raised.usual or WORKING) * runs
        if is_usual and (runs == SLIGHT or _chance_of_so_few(runs - successes, runs, failing) < FLUKE):
            return True
    return False


def is_retracted(series: Series, raised: Alarm, after: int) -> bool:
    """Whether most of the failures that raised an alarm at run number `after` have been taken back."""
    since = len(series.by_run(after).results)
    successes, runs = series.by_run().latest(raised.runs + since)
    return since < RECOVERY and 2 * (runs - successes) < raised.runs - raised.successes


def _fatal_streak(series: Series, usual_rate: UsualRate) -> Stretch | None:
    """A learner soon stops calling a dead tool, so a few failures may be all the evidence there will be."""
    stretch = (0, series.streak)
    is_fatal = stretch[1] >= LEAST_STREAK and _chance_of_so_few(*stretch, usual_rate(stretch)) < ALARM
    return stretch if is_fatal else None


def _low_stretch(series: Series, usual_rate: UsualRate, bar: float) -> Stretch | None:
    def fluke(stretch: Stretch) -> float:
        successes, runs = stretch
        return 1.0 if successes == runs else _chance_of_so_few(successes, runs, usual_rate(stretch))

    if series.is_clear(RECOVERY):
        return None
    usual = series.latest(USUAL)
    chance, stretch = min((fluke(each), each) for each in (series.latest(STEEP), usual))
    # An outage that has ended stays in the longest stretch for long, so the latest runs must be low too.
    if chance >= bar and fluke(stretch := series.latest(SLIGHT)) < bar:
        chance = 0.0 if usual[0] < usual[1] * usual_rate(stretch) else 1.0
    return stretch if chance < bar else None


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
