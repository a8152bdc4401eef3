"""How a pin, a lock or a release is expected to change a task's success."""

import math
import time
from collections.abc import Mapping
from typing import NamedTuple

from trodden.kit.problems import Problem
from trodden.memory.task_memory import TaskMemory
from trodden.recommend.eligibility import Bounds
from trodden.recommend.odds import learned_odds, locked_odds
from trodden.service import Service
from trodden.steering.watch import REACH, Lock
from trodden_learners.core.habit import clearly_worse
from trodden_learners.core.intervals import Estimate, wilson
from trodden_learners.core.run import Path
from trodden_learners.core.step_model import success_estimate

SHOWN = 6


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
    success = {path: _success(memory, path) for path in before | after}
    if wanted is not None and not memory.evidence.record(wanted.path).runs:
        warnings.append("This path has never been run, so its chance is a guess from its steps.")
    shifts = [Shift(path, before.get(path, 0), after.get(path, 0), own) for path, own in success.items()]
    shifts.sort(key=lambda shift: -max(shift.before, shift.after))
    change = weighted({shift.path: shift.after - shift.before for shift in shifts}, success)
    shown = [shift for shift in shifts[:SHOWN] if max(shift.before, shift.after) >= 0.001]
    return Forecast(weighted(before, success), weighted(after, success), change, shown, warnings)


def _success(memory: TaskMemory, path: Path) -> Estimate:
    """A path in a slump is judged by its latest runs. Its long record would argue for keeping a bad lock."""
    runs, successes, _ = memory.evidence.record(path)
    if memory.habit.counts.get(path, 0) >= 10:
        for most in (10, 30):
            worked, tried = memory.habit.latest(path, REACH, most)
            if clearly_worse((worked, tried), (successes - worked, runs - tried)):
                return wilson(worked, tried)
    return success_estimate(memory.evidence, path)


def weighted(weights: Mapping[Path, float], success: Mapping[Path, Estimate]) -> Estimate:
    """A weighted sum of independent chances. Each side of its interval adds theirs in quadrature (MOVER)."""
    mean = below = above = 0.0
    for path, weight in weights.items():
        own = success[path]
        down, up = sorted((weight * (own.low - own.mean), weight * (own.high - own.mean)))
        mean, below, above = mean + weight * own.mean, below + down**2, above + up**2
    return Estimate(mean, mean - math.sqrt(below), mean + math.sqrt(above))
