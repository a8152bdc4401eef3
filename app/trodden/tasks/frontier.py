"""What success can be had at what cost, by a task's track record and for a request with no context."""

import operator
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from trodden.state.task_state import TaskState
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.goal import SLOW_SHARE, Goal
from trodden_learners.core.intervals import Estimate
from trodden_learners.core.latencies import Latencies
from trodden_learners.core.run import Attempt, Floats, Path
from trodden_learners.core.tallies import pooled, pooled_latencies

# The most run paths are weighed. At each further attempt, so many plans go on, each by so many of the paths.
MAX_PATHS, PLANS_EXTENDED, LATER_PATHS = 50, 8, 8
# The time up to a goal's limit is cut into so many parts.
TIME_BINS = 200
_ROUNDING = 1e-9

Verdict = Literal["reachable", "likely", "doubtful", "out of reach"]


class Plan(NamedTuple):
    """Paths, tried in turn until one works."""

    paths: tuple[Path, ...]
    success: Estimate
    cost: float
    # The share of its jobs that pass the limit on latency.
    slow: float
    # For a job that makes every attempt: the chance of each time within the limit.
    elapsed: Floats

    @property
    def is_quick(self) -> bool:
        return self.slow <= SLOW_SHARE + _ROUNDING


class Mix(NamedTuple):
    cost: float
    success: float
    # Each plan's share of the jobs, by its place in a list.
    shares: dict[int, float]

    def blend(self, other: "Mix", share: float) -> "Mix":
        """`share` of the jobs go to the other."""
        shares = {
            plan: (1 - share) * self.shares.get(plan, 0) + share * other.shares.get(plan, 0)
            for plan in self.shares | other.shares
        }
        return Mix(
            self.cost + share * (other.cost - self.cost),
            self.success + share * (other.success - self.success),
            {plan: own for plan, own in shares.items() if own > _ROUNDING},
        )


class Frontier:
    """The mixes of plans that keep the limit on latency, and that no other beats on both cost and success."""

    def __init__(self, plans: Sequence[Plan], success_of: Callable[[Estimate], float]) -> None:
        alone = [Mix(plan.cost, success_of(plan.success), {at: 1.0}) for at, plan in enumerate(plans)]
        quick = [at for at, plan in enumerate(plans) if plan.is_quick]
        slow = [at for at, plan in enumerate(plans) if not plan.is_quick]
        # With one limit, every corner is a quick plan, or one mixed with as much of a slow one as it bears.
        mixes = [alone[at] for at in quick] + [
            alone[a].blend(alone[b], max(SLOW_SHARE - plans[a].slow, 0) / (plans[b].slow - plans[a].slow))
            for a, b in product(quick, slow)
        ]
        self.corners: list[Mix] = []
        for mix in sorted(mixes, key=lambda mix: (mix.cost, -mix.success, len(mix.shares))):
            if self.corners and mix.success <= self.corners[-1].success + _ROUNDING:
                continue
            while len(self.corners) > 1 and _sags(self.corners[-2], self.corners[-1], mix):
                self.corners.pop()
            self.corners.append(mix)

    def best_for(self, cost: float | None) -> Mix | None:
        """The most success for at most this cost."""
        corners = self.corners
        at = len(corners) if cost is None else bisect_right(corners, cost * (1 + _ROUNDING), key=_cost)
        if cost is None or at in (0, len(corners)):
            return corners[at - 1] if at else None
        below, above = corners[at - 1 : at + 1]
        return below.blend(above, (cost - below.cost) / (above.cost - below.cost))

    def meeting(self, goal: Goal) -> Mix | None:
        """The cheapest mix with the goal's success, or if it names none, the most successful."""
        best, least = self.best_for(goal.max_cost), goal.min_success
        if best is None or least is None:
            return best
        if best.success < least - _ROUNDING:
            return None
        at = bisect_left(self.corners, least - _ROUNDING, key=lambda mix: mix.success)
        if not at:
            return self.corners[0]
        below, above = self.corners[at - 1 : at + 1]
        return below.blend(above, (least - below.success) / (above.success - below.success))


def _cost(mix: Mix) -> float:
    return mix.cost


def _sags(left: Mix, middle: Mix, right: Mix) -> bool:
    """Whether mixing the outer two does as well as the middle one."""
    rise, whole_rise = middle.success - left.success, right.success - left.success
    return rise * (right.cost - left.cost) <= whole_rise * (middle.cost - left.cost)


class Outlook(NamedTuple):
    verdict: Verdict
    # What meets the goal, else the nearest within its limits, else None.
    mix: Mix | None
    # What meeting it costs if every chance is at the top of its interval, and at the bottom.
    lowest_cost: float | None
    highest_cost: float | None


class Choices:
    """The plans that a task's allowed paths make, as far as they have been run."""

    def __init__(self, state: TaskState, goal: Goal, attempts: int, blocked: frozenset[str]) -> None:
        self._record, self._goal = state.record, goal
        evidence, record = state.evidence, state.record
        allowed = state.allowed.space.narrow((), blocked)
        known = allowed.menu.paths if allowed.menu else filter(allowed.__contains__, evidence.paths)
        tallies = {path: (evidence.paths.get(path), evidence.later.paths.get(path)) for path in known}
        runs = {path: sum(each.runs for each in pair if each) for path, pair in tallies.items()}
        paths = sorted(filter(runs.__getitem__, runs), key=lambda path: (-runs[path], path))
        self.never_run = max(allowed.size - len(paths), 0)
        self.paths = [path for path in paths[:MAX_PATHS] if not state.allowed.over_budget(path)]
        # Those whose cost is a guess, and those that are taken to be quick.
        self.uncosted = [path for path in self.paths if pooled(*tallies[path]).cost is None]
        latencies = {path: _latencies(evidence, path) for path in self.paths}
        self.untimed = [path for path in self.paths if goal.max_p95_ms and not latencies[path]]
        self._costs = {path: evidence.expected("cost", path) for path in self.paths}
        self._times = {path: self._binned(latencies[path]) for path in self.paths}
        self.alone = [self._then(_NO_PLAN, path, record.estimate(path)) for path in self.paths]
        self.plans = [*self.alone, *self._longer_plans(attempts)]
        self.frontier = Frontier(self.plans, lambda success: success.mean)

    def _binned(self, latencies: Latencies) -> Floats:
        if not (latencies and (limit := self._goal.max_p95_ms)):
            return _AT_ONCE
        shares, runs = np.zeros(TIME_BINS + 1), latencies.runs
        for micros, times in latencies.items():
            if micros / 1000 <= limit:
                shares[round(micros / 1000 / limit * TIME_BINS)] += times / runs
        return shares

    def _then(self, plan: Plan, path: Path, chance: Estimate) -> Plan:
        """A path's latency is taken not to depend on whether it works."""
        reached, elapsed = (
            1 - plan.success.mean,
            np.convolve(plan.elapsed, self._times[path])[: TIME_BINS + 1],
        )
        return Plan(
            (*plan.paths, path),
            Estimate(
                *(before + (1 - before) * own for before, own in zip(plan.success, chance, strict=True))
            ),
            plan.cost + reached * self._costs[path],
            plan.slow + reached * float(plan.elapsed.sum() - elapsed.sum()),
            elapsed,
        )

    def _longer_plans(self, attempts: int) -> Iterator[Plan]:
        evidence, plans = self._record.evidence, self.alone
        # Known fallbacks first, then the likeliest.
        ranked = sorted(
            plans, key=lambda plan: (plan.paths[0] not in evidence.later.paths, -plan.success.low)
        )
        later = [plan.paths[0] for plan in ranked[:LATER_PATHS]]
        for _ in range(1, attempts):
            plans = _unbeaten(
                [
                    self._then(plan, path, self._record.estimate_after(list(map(Attempt, plan.paths)), path))
                    for plan, path in product(plans, later)
                    # Nothing is expected of a retry until one has been seen.
                    if path not in plan.paths or (path, path) in evidence.after
                ]
            )
            yield from plans

    def success_of(self, mix: Mix) -> Estimate:
        """Its interval errs on the wide side, as if every plan were at the same end of its own."""
        parts = [np.multiply(share, self.plans[at].success) for at, share in mix.shares.items()]
        return Estimate(*np.clip(np.sum(parts, axis=0), 0, 1).tolist())

    def outlook(self) -> Outlook:
        goal, mix = self._goal, self.frontier.meeting(self._goal)
        at_best = Frontier(self.plans, lambda success: success.high).meeting(goal)
        at_worst = Frontier(self.plans, lambda success: success.low).meeting(goal)
        verdict: Verdict = "reachable" if at_worst and not self._unknown_limits else "likely"
        if mix is None:
            verdict = "doubtful" if at_best or self.never_run else "out of reach"
        nearest = mix or self.frontier.best_for(goal.max_cost)
        return Outlook(verdict, nearest, at_best and at_best.cost, at_worst and at_worst.cost)

    @property
    def _unknown_limits(self) -> bool:
        return bool(self.untimed or (self._goal.max_cost and self.uncosted))


_AT_ONCE = np.ones(1)
_NO_PLAN = Plan((), Estimate(0.0, 0.0, 0.0), 0.0, 0.0, _AT_ONCE)


def _latencies(evidence: Evidence, path: Path) -> Latencies:
    """Those of late, which a goal is held by, or else all."""
    latest = Latencies()
    for seconds in evidence.meters["seconds"].latest.get(path, ((), ()))[1]:
        latest.add(seconds, 1)
    return latest or pooled_latencies(counts.paths.get(path) for counts in (evidence, evidence.later))


def _unbeaten(plans: list[Plan]) -> list[Plan]:
    """Of those that no other beats on cost, success and latency at once, a spread from cheap to dear."""
    kept: list[Plan] = []
    for plan in sorted(plans, key=lambda plan: (plan.cost, -plan.success.mean, plan.slow)):
        if not any(_as_good(other, plan) for other in kept):
            kept.append(plan)
    if len(kept) <= PLANS_EXTENDED:
        return kept
    spread = np.linspace(0, len(kept) - 1, PLANS_EXTENDED).round().astype(int).tolist()
    # The best quick plans, by the mean and by each end of the interval, decide whether a goal can be reached.
    best = np.argmax([np.add(plan.success, plan.is_quick) for plan in kept], axis=0).tolist()
    return [kept[at] for at in sorted({*spread, *best})]


def _as_good(plan: Plan, other: Plan) -> bool:
    return plan.slow <= other.slow and all(map(operator.ge, plan.success, other.success))


def choices_of(state: TaskState, goal: Goal, attempts: int, blocked: frozenset[str]) -> Choices:
    asked = goal, attempts, blocked
    return state.record.memo(("choices", *asked), lambda: Choices(state, *asked))
