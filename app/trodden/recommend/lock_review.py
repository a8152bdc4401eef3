"""How a pin, a lock or a release is expected to change a task's success."""

import asyncio
import heapq
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import orjson

from trodden.domain.ask import Ask
from trodden.domain.errors import Problem
from trodden.domain.lock import Lock
from trodden.recommend.recommender import Recommender
from trodden.runtime.held_task import HeldTask
from trodden.runtime.linked_tasks import LinkedTasks, Ready
from trodden.state.task_state import TaskState
from trodden_learners.core.intervals import Estimate
from trodden_learners.core.run import Path
from trodden_learners.policy.decide import Distribution
from trodden_learners.policy.eligibility import Constraints
from trodden_learners.policy.estimates import Estimator
from trodden_learners.policy.occasion import Occasion
from trodden_learners.registry import LEARNERS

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


class LockReviewer:
    def __init__(self, linked: LinkedTasks, recommender: Recommender) -> None:
        self._linked, self._recommender = linked, recommender

    async def review(self, task: HeldTask, wanted: Lock | None) -> Review:
        """Both sides are the real distributions, averaged over the contexts and users of recent runs.

        A path that is chosen only where it suits has a fine record, which a lock would not keep up.
        """
        name = task.state.settings.learner
        runs = await task.read(lambda state: state.recent.latest(REQUESTS)) if LEARNERS[name].personal else []
        keys = [orjson.dumps([run.context, run.user], option=orjson.OPT_SORT_KEYS) for run in runs]
        parts = []
        for key, times in Counter(keys).items() or [(b"[{},null]", 1)]:
            context, user = orjson.loads(key)
            ask = Ask.model_construct(task=task.name, context=context, user=user)
            one = partial(self._for_request, task, ask, wanted)
            parts.append((times, await self._linked.with_learner(task, name, "lock review", one)))
            await asyncio.sleep(0)
        return _averaged(parts)

    def _for_request(self, task: HeldTask, ask: Ask, wanted: Lock | None, ready: Ready) -> Review:
        def under(lock: Lock | None) -> Distribution:
            try:
                return self._recommender.weigh(
                    task, ask, ready, lock, share=task.state.gain.share
                ).distribution
            except Problem as problem:
                return Distribution(warnings=(f"Every recommendation would be refused ({problem.detail})",))

        now, state = time.time(), task.state
        occasion = Occasion(Constraints(), ask.context or {}, ask.user, now)
        return _compared(state, ready, occasion, under(state.watch.lock(now)), under(wanted), wanted)


def _compared(
    state: TaskState,
    ready: Ready,
    occasion: Occasion,
    present: Distribution,
    future: Distribution,
    wanted: Lock | None,
) -> Review:
    before, after, record = dict(present.table()), dict(future.table()), state.record
    busiest = heapq.nlargest(WATCHED, before | after, lambda path: before.get(path, 0) + after.get(path, 0))
    estimate = Estimator(record, occasion, ready.learner, ready.borrows).asking(busiest)
    success = {path: estimate(path) if path in busiest else record.estimate(path) for path in before | after}
    judged = (occasion.context or occasion.user) and any(map(estimate.by_learner, busiest))
    guessed = {path for path in success if not state.evidence.record(path).runs}
    warnings = [
        *future.warnings,
        *([NEVER_RUN] if wanted and not state.evidence.runs_of(wanted.path) else []),
    ]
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
