"""What the learned arm gains over the baseline's, with intervals that stay valid however often one looks.

Only sums are kept, so an attempt can be taken back exactly. Each user, or each job, falls in one of a fixed
number of groups. Groups are independent even where a user's jobs are not, so the doubt is read from them.
"""

import math
from bisect import bisect_right
from typing import Any, NamedTuple

import numpy as np

from trodden_learners.core.baseline import Baseline
from trodden_learners.core.intervals import Estimate, wilson
from trodden_learners.core.run import Floats

GROUPS, PERIODS = 128, 64
# The chance that an interval ever misses, and about how many jobs it takes before it is near its tightest.
ALPHA, SETTLING_JOBS = 0.05, 20
# Cost and time have no bounds, so a few jobs say nothing of them.
LEAST_JOBS, LEAST_GROUPS = 10, 3
# Under `max_loss`, learning gets every job once so many successes are to spare. Jobs still running may
# spend them.
RESERVE = 10
BASELINE, LEARNED = 0, 1
# The columns. All but JOBS are weighted. A measure has three: sum, squares, and attempts that told it.
JOBS, WEIGHT, SQUARED_WEIGHT, SUCCESSES, SQUARED_SUCCESSES, ATTEMPTS = range(6)
COST, SECONDS, COLUMNS = 6, 9, 12
# Less than this is what rounding left of attempts that were taken back.
NOTHING = 1e-9
ANY_CHANGE = Estimate(0.0, -1.0, 1.0)


class Assignment(NamedTuple):
    to_baseline: bool
    # The chance that the job had of getting the baseline.
    share: float
    group: int

    @property
    def weight(self) -> float:
        """A baseline job stands for the learned jobs of its own time, so that neither a change of share nor
        one in the tools passes for a gain."""
        return (1 - self.share) / self.share if self.to_baseline else float(self.share > 0)


class Result(NamedTuple):
    """Of one attempt."""

    is_first: bool
    success: bool
    cost: float | None = None
    seconds: float | None = None
    at: float = 0.0


class Totals(NamedTuple):
    """Learned minus baseline, over all the learned jobs so far."""

    jobs: int
    at: float
    successes: float
    cost: float | None
    seconds: float | None


class Comparison:
    def __init__(self, since: int, by_user: bool) -> None:
        self.by_user = by_user
        self.groups = np.zeros((2, GROUPS, COLUMNS))
        # The same sums by stretches of the history, each from a number in `starts` and about `span` long.
        self.periods, self.starts, self.span = np.zeros((PERIODS, 2, COLUMNS)), [since], 1
        # The time of each period's latest attempt.
        self.times = np.zeros(PERIODS)

    def add(self, number: int, assignment: Assignment, result: Result, sign: int = 1) -> None:
        """`number` is the attempt's place in the task's history. A sign of −1 takes it back."""
        weight, first, won = assignment.weight, result.is_first, assignment.weight * result.success
        row = [first, weight * first, weight * weight * first, won, won * won, weight]
        for amount in (result.cost, result.seconds):
            row += [0, 0, 0] if amount is None else [weight * amount, weight * amount * amount, weight]
        arm, change = BASELINE if assignment.to_baseline else LEARNED, np.multiply(row, sign)
        self.groups[arm, assignment.group % GROUPS] += change
        period = self._period_of(number)
        self.periods[period, arm] += change
        self.times[period] = max(self.times[period], result.at)

    def _period_of(self, number: int) -> int:
        if number >= self.starts[-1] + self.span:
            if len(self.starts) == PERIODS:
                merged = self.periods[::2] + self.periods[1::2]
                self.periods[:] = np.concatenate([merged, np.zeros_like(merged)])
                self.times[:] = np.pad(self.times.reshape(-1, 2).max(axis=1), (0, PERIODS // 2))
                self.starts, self.span = self.starts[::2], 2 * self.span
            self.starts.append(number)
        return bisect_right(self.starts, number) - 1

    def jobs(self, arm: int) -> int:
        return int(self.groups[arm, :, JOBS].sum())

    def weight(self, arm: int) -> float:
        """Of the learned arm: its jobs that had a baseline beside them."""
        return float(self.groups[arm, :, WEIGHT].sum())

    def level(self, arm: int, column: int) -> float | None:
        """The arm's mean for each job."""
        return _level(self.groups[arm].sum(axis=0), column)

    def success(self) -> Estimate:
        """Newcombe's difference of two Wilson intervals."""
        if (z := self._z()) is None:
            return ANY_CHANGE
        old, new = (self._rate(arm, z) for arm in (BASELINE, LEARNED))
        mean = new.mean - old.mean
        below = math.hypot(new.mean - new.low, old.high - old.mean)
        return Estimate(mean, mean - below, mean + math.hypot(new.high - new.mean, old.mean - old.low))

    def spending(self, column: int) -> Estimate | None:
        """For COST or SECONDS. None until both arms have told enough of it."""
        sums, z = self.groups.sum(axis=1), self._z()
        old, new = (_level(sums[arm], column) for arm in (BASELINE, LEARNED))
        if z is None or old is None or new is None:
            return None
        # One more attempt like the dear ones might come at any time, though an arm has yet to see one.
        dear = max((own[column + 1] / own[column] for own in sums if own[column] > NOTHING), default=0.0)
        reaches = []
        for arm, level in ((BASELINE, old), (LEARNED, new)):
            groups, told = self.groups[arm], sums[arm, column + 2]
            jobs = _effective_jobs(sums[arm]) * told / sums[arm, ATTEMPTS]
            untold = (groups[:, ATTEMPTS] - groups[:, column + 2]) * sums[arm, column] / told
            variance, count = _spread(groups[:, WEIGHT], groups[:, column] + untold, level)
            if jobs < LEAST_JOBS - NOTHING or count < LEAST_GROUPS:
                return None
            # What was not told is filled in with the mean, which would otherwise pass for knowledge.
            variance *= (sums[arm, ATTEMPTS] / told) ** 2
            wide = _student(z, count)
            # As in Wilson's interval: a higher mean would vary more, so the interval reaches further up.
            lean = wide * wide * dear / (2 * jobs)
            down, up = (
                wide * math.sqrt(variance + (dear / jobs) ** 2),
                lean + math.sqrt(wide * wide * variance + lean * lean),
            )
            reaches.append((down, up))
        (old_down, old_up), (new_down, new_up) = reaches
        mean = new - old
        return Estimate(mean, mean - math.hypot(new_down, old_up), mean + math.hypot(new_up, old_down))

    def _z(self) -> float | None:
        old, new = map(_effective_jobs, self.groups.sum(axis=1))
        return boundary(old * new / (old + new)) if old and new else None

    def _rate(self, arm: int, z: float) -> Estimate:
        groups, sums = self.groups[arm], self.groups[arm].sum(axis=0)
        rate, jobs = _level(sums, SUCCESSES) or 0.0, _effective_jobs(sums)
        if self.by_user:
            variance, count = _spread(groups[:, WEIGHT], groups[:, SUCCESSES], rate)
            # How many jobs tell as much as one. Until results vary, each group is taken to move as one.
            alike = (variance * jobs * jobs + jobs / count) / (jobs * rate * (1 - rate) + 1)
            jobs, z = jobs / max(alike, 1), _student(z, count)
        elif 0 < rate < 1:
            # The heavier jobs may have gone unlike the rest, as when the share fell and so did success.
            heavy = sums[SQUARED_SUCCESSES] / sums[SQUARED_WEIGHT]
            jobs /= max(float(heavy * (1 - 2 * rate) + rate * rate) / (rate * (1 - rate)), 1)
        return wilson(rate * jobs, jobs, z)._replace(mean=rate)

    def worst_loss(self) -> float:
        """The most successes that the learned jobs may have lost, against the baseline."""
        sums = self.groups.sum(axis=1)
        learned, compared = sums[LEARNED], _effective_jobs(sums[BASELINE])
        if self.by_user and compared:
            # The learned arm's users may be easier than most, so its own successes are in doubt too.
            return float(-self.success().low * learned[WEIGHT])
        best = self._rate(BASELINE, boundary(compared)).high if compared else 1.0
        return float(best * learned[WEIGHT] - learned[SUCCESSES])

    def share(self, baseline: Baseline) -> float:
        """Of the next jobs, how many get the baseline."""
        if baseline.max_loss is None:
            return baseline.share
        # Less the one that the next job may lose.
        spare = baseline.max_loss * (self.jobs(BASELINE) + self.jobs(LEARNED)) - self.worst_loss() - 1
        # In whole hundredths, and never none, since the bound needs a baseline to watch.
        return max(baseline.share, min(max(math.ceil(100 * (1 - spare / RESERVE)), 1), 100) / 100)

    def history(self, stride: int = 1) -> list[Totals]:
        """At the ends of periods up to the last, from when both arms had a few jobs."""
        points, running, times = [], self.periods.cumsum(axis=0), np.maximum.accumulate(self.times)
        for period in range(len(self.starts) - 1, -1, -stride)[::-1]:
            sums = running[period]
            if min(map(_effective_jobs, sums)) >= LEAST_JOBS - NOTHING:
                successes, cost, seconds = (_total(sums, column) for column in (SUCCESSES, COST, SECONDS))
                points.append(
                    Totals(int(sums[:, JOBS].sum()), times.item(period), successes or 0.0, cost, seconds)
                )
        return list({point.jobs: point for point in points}.values())

    def dump(self) -> list[Any]:
        return [
            self.by_user,
            self.groups.copy(),
            self.periods.copy(),
            self.times.copy(),
            list(self.starts),
            self.span,
        ]

    @classmethod
    def load(cls, dumped: list[Any]) -> "Comparison":
        self = cls(0, False)
        self.by_user, self.groups, self.periods, self.times, self.starts, self.span = dumped
        return self


def boundary(jobs: float) -> float:
    """In standard errors: Robbins' normal mixture, which a mean crosses at any time with chance ALPHA."""
    return math.sqrt((1 + SETTLING_JOBS / jobs) * math.log((1 + jobs / SETTLING_JOBS) / ALPHA**2))


def _student(z: float, groups: float) -> float:
    """Widened for a variance that was read from so few groups, by Wallace's approximation of Student's t."""
    freedom = max(groups - 1, 1.0)
    return math.sqrt(freedom * math.expm1(min(z * z / (freedom - 0.5), 50)))


def _effective_jobs(sums: Floats) -> float:
    return float(sums[WEIGHT] ** 2 / sums[SQUARED_WEIGHT]) if sums[SQUARED_WEIGHT] > NOTHING else 0.0


def _level(sums: Floats, column: int) -> float | None:
    if sums[WEIGHT] <= NOTHING:
        return None
    if column == SUCCESSES:
        # A later attempt may be reported without its first.
        return float(min(max(sums[column] / sums[WEIGHT], 0), 1))
    told = sums[column + 2]
    return float(sums[column] / told * sums[ATTEMPTS] / sums[WEIGHT]) if told > NOTHING else None


def _total(sums: Floats, column: int) -> float | None:
    old, new = _level(sums[BASELINE], column), _level(sums[LEARNED], column)
    return None if old is None or new is None else (new - old) * float(sums[LEARNED, WEIGHT])


def _spread(weights: Floats, amounts: Floats, level: float) -> tuple[float, float]:
    """The variance of a mean, by leaving out a group at a time; and how many equal groups they are worth."""
    total = weights.sum()
    shifts = (amounts - level * weights) / np.maximum(total - weights, NOTHING * total)
    return float(shifts @ shifts), float(total * total / (weights @ weights))
