"""Whether a step's outage in a neighbour is this task's too. Only the task's own runs can tell."""

from bisect import bisect_right
from collections.abc import Iterator

from trodden_learners.core.traffic import TrafficWindow
from trodden_learners.transfer.sample import Sample

# One failed run costs about as much as so many runs on the next best path.
RUNS_PER_FAILURE = 4
# The odds that an outage is shared start even. They stay in these bounds, since a step may yet break or mend.
LEAST_ODDS, MOST_ODDS = 0.001, 25.0
# The search for an outage's start ends at a stretch with so many more successes than an outage would have.
CLEARLY_WORKING = 3.0


def began_at(traffic: TrafficWindow, step: str, usual: float, fallen: float) -> float | None:
    """When the step's runs turned from the usual chance of success to the fallen one; None if they are back.

    It is the second failure of that stretch, since the first may be a chance one from long before.
    """
    midway = (usual + fallen) / 2
    shortfall, most, began, next_failure = 0.0, 0.0, None, None
    for at, success in _latest_first(traffic, step):
        shortfall += midway - success
        if shortfall > most:
            most, began = shortfall, next_failure
        elif shortfall < most - CLEARLY_WORKING:
            break
        if not success:
            next_failure = at
    return began


def _latest_first(traffic: TrafficWindow, step: str) -> Iterator[tuple[float, int]]:
    for position in range(len(traffic.paths) - 1, -1, -1):
        if step in traffic.paths[position]:
            yield traffic.times[position], traffic.successes[position]


def stays_away(
    sample: Sample, traffic: TrafficWindow, step: str, began: float, usual: float, fallen: float
) -> bool:
    """A task keeps off the step until that may have cost as much as a try would, and then it tries.

    Each of its own runs of the step since the outage began moves the odds, and so the next wait.
    """
    odds, tried_at = 1.0, began
    for trial in sample.table.trials:
        if trial.at >= began and step in trial.path:
            ratio = fallen / usual if trial.success else (1 - fallen) / (1 - usual)
            odds, tried_at = min(max(odds * ratio, LEAST_ODDS), MOST_ODDS), trial.at
    waited = len(traffic.times) - bisect_right(traffic.times, tried_at)
    return waited + 1 <= RUNS_PER_FAILURE * odds
