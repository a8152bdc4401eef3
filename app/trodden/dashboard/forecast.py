"""How a pin, a lock or a release is expected to change a task's success."""

import heapq
import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from trodden.dashboard.attention import slump_of
from trodden.kit.problems import Problem
from trodden.memory.task_memory import TaskMemory
from trodden.recommend.eligibility import Bounds
from trodden.recommend.odds import learned_odds, locked_odds
from trodden.service import Service
from trodden.steering.watch import Lock
from trodden_learners.core.intervals import Estimate
from trodden_learners.core.run import Path
from trodden_learners.core.step_model import success_estimate

SHOWN, WATCHED = 6, 20


class Shift(NamedTuple):
    path: Path
    before: float
    after: float
    success: Estimate


class Forecast(NamedTuple):
    before: Estimate
    after: Estimate
    change: Estimate
    # The paths that carry most, before or after.
    shifts: list[Shift]
    warnings: list[str]


async def forecast(service: Service, memory: TaskMemory, wanted: Lock | None) -> Forecast:
    """Both sides are the engine's own odds, for a request with no context."""
    learner = await memory.bench.learner(memory.settings.learner)
    now = time.time()
    blocked = service.common.blocks.steps(now)
    bounds = Bounds((), blocked, blocked, None)

    def odds_under(lock: Lock | None) -> tuple[dict[Path, float], list[str]]:
        try:
            if lock is not None and lock.k == 1:
                odds = locked_odds(lock, bounds)
            else:
                odds = learned_odds(memory, learner, bounds, lock, {}, None, now)
        except Problem as problem:
            return {}, [f"Every recommendation would be refused ({problem.detail})"]
        return dict(odds.table()), list(odds.warnings)

    (before, _), (after, warnings) = odds_under(memory.watch.lock(now)), odds_under(wanted)
    success = {path: success_estimate(memory.evidence, path) for path in before | after}
    for path in heapq.nlargest(WATCHED, success, lambda path: before.get(path, 0) + after.get(path, 0)):
        # A slumped path's long record would argue for keeping a bad lock.
        success[path] = slump_of(memory, path) or success[path]
    guessed = {path for path in success if not memory.evidence.record(path).runs}
    if wanted is not None and wanted.path in guessed:
        warnings.append("This path has never been run, so its chance is a guess from its steps.")
    shifts = [Shift(path, before.get(path, 0), after.get(path, 0), own) for path, own in success.items()]
    shifts.sort(key=lambda shift: -max(shift.before, shift.after))
    moved = {shift.path: shift.after - shift.before for shift in shifts}
    old, new, change = (weighted(weights, success, guessed) for weights in (before, after, moved))
    shown = [shift for shift in shifts[:SHOWN] if max(shift.before, shift.after) >= 0.001]
    return Forecast(old, new, change, shown, warnings)


def weighted(
    weights: Mapping[Path, float], success: Mapping[Path, Estimate], guessed: Collection[Path] = ()
) -> Estimate:
    """A weighted sum of chances. Independent errors add in quadrature on each side (Newcombe's method).

    Guessed chances rest on the same steps, so their errors are added whole.
    """
    mean = 0.0
    squares, wholes = np.zeros(2), np.zeros(2)
    for path, weight in weights.items():
        own = success[path]
        mean += weight * own.mean
        errors = np.abs(sorted((weight * (own.low - own.mean), weight * (own.high - own.mean))))
        if path in guessed:
            wholes += errors
        else:
            squares += errors**2
    below, above = np.sqrt(squares + wholes**2).tolist()
    return Estimate(mean, mean - below, mean + above)
