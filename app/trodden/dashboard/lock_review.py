"""How a pin, a lock or a release is expected to change a task's success."""

import asyncio
import heapq
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import orjson

from trodden.dashboard.attention import slump_of
from trodden.domain.errors import Problem
from trodden.recommend.eligibility import Bounds
from trodden.recommend.odds import Odds, learned_odds, locked_odds
from trodden.runtime.linked_tasks import hear_all
from trodden.server.service import Service
from trodden.state.lock_watch import Lock
from trodden.state.summary import latest_runs
from trodden.state.task_state import TaskState
from trodden_learners.core.intervals import Estimate
from trodden_learners.core.learner import Learner, Question
from trodden_learners.core.run import Context, Path
from trodden_learners.core.space import listed
from trodden_learners.models.step_model import success_estimate

SHOWN, WATCHED, REQUESTS = 6, 20, 50
NEVER_RUN = "This path has never been run, so its chance is a guess from its steps."


class Shift(NamedTuple):
    path: Path
    before: float
    after: float
    success: Estimate


class Review(NamedTuple):
    before: Estimate
    after: Estimate
    change: Estimate
    # The paths that carry most, before or after.
    shifts: list[Shift]
    warnings: list[str]
    # Whether the learner judged each path in the contexts of recent runs.
    in_context: bool = False


async def forecast(service: Service, memory: TaskState, wanted: Lock | None) -> Review:
    """Both sides are the engine's own odds, averaged over the contexts and users of recent runs.

    A path that is chosen only where it suits has a fine record, which a lock would not keep up.
    """
    learner = await memory.bench.learner(memory.settings.learner)
    if memory.settings.links:
        await hear_all(service, memory)
    runs = latest_runs(memory)[-REQUESTS:] if learner.personal else []
    keys = [orjson.dumps([run.context, run.user], option=orjson.OPT_SORT_KEYS) for run in runs]
    slumps = cache(partial(slump_of, memory))
    parts = []
    for key, times in Counter(keys).items() or [(b"[{},null]", 1)]:
        context, user = orjson.loads(key)
        parts.append((times, _for_request(service, memory, learner, wanted, context, user, slumps)))
        await asyncio.sleep(0)
    return _averaged(parts)


def _for_request(
    service: Service,
    memory: TaskState,
    learner: Learner[Any],
    wanted: Lock | None,
    context: Context,
    user: str | None,
    slumps: Callable[[Path], Estimate | None],
) -> Review:
    now = time.time()
    blocked = service.common.blocks.steps(now)
    bounds = Bounds((), blocked, blocked, None)

    def odds_under(lock: Lock | None) -> Odds:
        try:
            if lock is not None and lock.k == 1:
                return locked_odds(lock, bounds)
            return learned_odds(memory, learner, bounds, lock, context, user, now)
        except Problem as problem:
            return Odds("refused", warnings=(f"Every recommendation would be refused ({problem.detail})",))

    odds = odds_under(wanted)
    before, after = dict(odds_under(memory.watch.lock(now)).table()), dict(odds.table())
    success = {path: success_estimate(memory.evidence, path) for path in before | after}
    busiest = heapq.nlargest(WATCHED, success, lambda path: before.get(path, 0) + after.get(path, 0))
    judged: dict[Path, Estimate] = {}
    if busiest and (context or user):
        answer = learner.answer(Question(listed(busiest), (), context, user, now, memory.evidence.version))
        if answer.estimate is not None:
            judged = {path: answer.estimate(at) for path, at in answer.menu.index.items()}
    for path in busiest:
        own = judged.get(path, success[path])
        # A slumped path's long record would argue for keeping a bad lock.
        success[path] = min(own, slumps(path) or own)
    guessed = {path for path in success if not memory.evidence.record(path).runs}
    warnings = [*odds.warnings, *([NEVER_RUN] if wanted is not None and wanted.path in guessed else [])]
    shifts = [Shift(path, before.get(path, 0), after.get(path, 0), own) for path, own in success.items()]
    moved = {shift.path: shift.after - shift.before for shift in shifts}
    old, new, change = (weighted(weights, success, guessed) for weights in (before, after, moved))
    return Review(old, new, change, shifts, warnings, bool(judged))


def _averaged(parts: list[tuple[int, Review]]) -> Review:
    """The ends of intervals are averaged too, since one model made all the estimates."""
    total = sum(times for times, _ in parts)

    def mean(estimates: Iterable[tuple[int, Estimate]]) -> Estimate:
        weights, values = zip(*estimates, strict=True)
        return Estimate(*np.average(values, axis=0, weights=weights).tolist())

    by_path: dict[Path, list[tuple[int, Shift]]] = {}
    for times, part in parts:
        for shift in part.shifts:
            by_path.setdefault(shift.path, []).append((times, shift))
    shifts = [
        Shift(
            path,
            sum(times * shift.before for times, shift in own) / total,
            sum(times * shift.after for times, shift in own) / total,
            mean((times, shift.success) for times, shift in own),
        )
        for path, own in by_path.items()
        if any(max(shift.before, shift.after) >= 0.001 for _, shift in own)
    ]
    return Review(
        mean((times, part.before) for times, part in parts),
        mean((times, part.after) for times, part in parts),
        mean((times, part.change) for times, part in parts),
        heapq.nlargest(SHOWN, shifts, lambda shift: max(shift.before, shift.after)),
        list(dict.fromkeys(warning for _, part in parts for warning in part.warnings)),
        any(part.in_context for _, part in parts),
    )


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
