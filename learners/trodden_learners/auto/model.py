"""The views of a task, and how runs feed them and their verdicts combine.

A run must get past each step, and then be judged good as a whole. A failure that names its step teaches the
view of steps as risks. One that names none teaches the view of whole runs, where a step may also help.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trodden_learners.auto.design import MenuDesign, pairs_of, whole_members
from trodden_learners.auto.layout import RESUMED, SHARED, Layout
from trodden_learners.auto.user_clusters import UserClusters
from trodden_learners.auto.view import MAX_LOG_ODDS, Shift, SparseContext, View
from trodden_learners.core.intervals import Z95, Estimate
from trodden_learners.core.kernels import kernel
from trodden_learners.core.run import Context, Floats, Ints, Path, Run
from trodden_learners.core.saved import Saved

RISK_OFFSET, WHOLE_OFFSET = 2.5, 1.4
# A view is paused, and costs nothing, while the other has had this many failures in a row.
PAUSE_AFTER = 12
TRANSITIONS_AT_ONCE = 8
REVIEW_EVERY = 32
# What there is to find out about a path, once users are taken by kind.
UNKNOWNS_PER_PATH = 8
# Where failures name their step, a run tests each step apart, and so about this many unknowns at once.
FOUND_AT_ONCE = 5
LEAST_WEIGHT = 0.05


class LogOdds(NamedTuple):
    """For each path, the mean and variance of the log-odds."""

    centre: Floats
    variance: Floats

    def mean(self) -> Floats:
        return _mean_chances(*self)

    def estimate(self, at: int) -> Estimate:
        centre, variance = self.centre.item(at), self.variance.item(at)
        reach, flattened = Z95 * math.sqrt(variance), centre / math.sqrt(1 + math.pi / 8 * variance)
        mean, low, high = (
            0.5 + 0.5 * math.tanh(0.5 * x) for x in (flattened, centre - reach, centre + reach)
        )
        return Estimate(mean, low if low < mean else mean, high if high > mean else mean)


_NO_TRIALS = LogOdds(np.zeros(0), np.zeros(0))


class Units(NamedTuple):
    """Where a run's effects are kept: the rows and plain weights of the whole, and of each transition."""

    rows: list[int]
    plain: list[int]
    transitions: list[tuple[int, int]]
    at: SparseContext


def logistic(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


class Model(Saved):
    stored = {
        "layout": Layout,
        "risks": View,
        "whole": View,
        "graded": View | None,
        "crowd": UserClusters,
        "runs": int,
        "reviewed": int,
        "named": float,
        "unnamed": float,
        "resumed": bool,
        "streak": int,
        "rests": str,
    }
    renamed = {"crowd": "user_clusters", "rests": "paused"}

    def __init__(self) -> None:
        self.layout = Layout()
        self.risks = View(RISK_OFFSET, self.layout)
        self.whole = View(WHOLE_OFFSET, self.layout)
        # As `whole`, for rewards. The two are one until a reward differs from its run's success.
        self.graded: View | None = None
        self.user_clusters = UserClusters()
        self.runs = self.reviewed = 0
        # Fading counts of the failures that named a step and that did not.
        self.named = self.unnamed = 0.0
        # Whether a run that began part way has been judged as a whole.
        self.resumed = False
        # Positive while failures name their steps, negative while they do not.
        self.streak = 0
        self.paused = ""

    def restore(self) -> None:
        shape = self.layout.shape
        if shape.columns != self.layout.encoder.width or any(
            len(view.belief.mean) != shape.cells + shape.plain for view in self.views
        ):
            raise ValueError("the weights do not fit their layout")

    @property
    def views(self) -> list[View]:
        return [self.risks, self.whole] + ([self.graded] if self.graded else [])

    @property
    def uses_risks(self) -> bool:
        return self.named > 0 and self.paused != "risks"

    @property
    def uses_whole(self) -> bool:
        return not (self.uses_risks and (self.paused == "whole" or not self.unnamed))

    def learn(self, run: Run, step_shifts: Sequence[Shift] = (), whole_shifts: Sequence[Shift] = ()) -> None:
        """A later attempt has a shift for each step still to run, and one for the whole."""
        if run.done and run.done >= len(run.path):
            return
        failed_at = run.failed_at
        if not run.success:
            self._count_failure(failed_at is not None)
        if self.graded is None and failed_at is None and run.reward != run.success:
            self.graded = self.whole.for_rewards()
        with_whole = self.paused != "whole" or self.graded is not None
        pairs = pairs_of(run.path, run.done) if self.paused != "risks" else []
        units = self.admit(run.path, run.done, with_whole, pairs, run.context, run.user)
        if run.user is not None and run.is_fresh:
            self.user_clusters.learn(run.user, run.path, run.reward, lambda: self._guess(units))
        rows, plain, transitions, at = units
        self._learn_transitions(
            transitions, None if failed_at is None else failed_at - run.done, at, step_shifts
        )
        if with_whole and failed_at is None:
            self.resumed = self.resumed or run.done > 0
            self.whole.learn(self.layout.shape, rows, plain, [float(run.success)], at, whole_shifts)
            if self.graded:
                self.graded.learn(self.layout.shape, rows, plain, [run.reward], at, whole_shifts)
        self.runs += 1
        # A young task changes its mind quickly, and a large one is dear to review.
        usual = min(REVIEW_EVERY + self.runs // 64, 4 * REVIEW_EVERY) + self.layout.shape.cells // 128
        if self.runs - self.reviewed >= min(2 + self.runs // 8, usual):
            self.review()

    def _guess(self, units: Units) -> float:
        """The reward expected of a run, roughly."""
        rows, plain, transitions, at = units
        shape, reward = self.layout.shape, 1.0
        if self.uses_risks and transitions:
            steps, pairs = self.risks.guess(
                shape, [SHARED, *(r for r, _ in transitions)], [p for _, p in transitions], at
            )
            reward = math.prod(logistic(steps[1:] + pairs + (steps[0] + self.risks.offset)).tolist())
        if judge := self.valuer:
            steps, pairs = judge.guess(shape, rows, plain, at)
            reward *= 0.5 + 0.5 * math.tanh(0.5 * (sum(steps.tolist()) + sum(pairs.tolist()) + judge.offset))
        return reward

    def _count_failure(self, named: bool) -> None:
        self.named, self.unnamed = self.named * 0.99 + named, self.unnamed * 0.99 + (not named)
        self.streak = max(self.streak, 0) + 1 if named else min(self.streak, 0) - 1
        idle, other = ("whole", self.unnamed) if named else ("risks", self.named)
        self.paused = idle if abs(self.streak) >= PAUSE_AFTER and other < 0.05 else ""

    def admit(
        self,
        path: Path,
        done: int,
        with_whole: bool,
        pairs: list[tuple[str, str]],
        context: Context,
        user: str | None,
    ) -> Units:
        """Find or make the weights of a run."""
        layout = self.layout
        new_rows: list[int] = []
        new_columns: list[int] = []
        new_plain: list[int] = []
        step, unit = layout.steps.use, layout.plain.use
        transitions = [(step(pair[1], new_rows), unit(pair, new_plain)) for pair in pairs]
        rows, plain = [SHARED, RESUMED] if done else [SHARED], []
        if with_whole:
            steps, keys = whole_members(path)
            rows += [step(name, new_rows) for name in steps]
            plain = [unit(key, new_plain) for key in keys]
        row = layout.encoder.learn(context, user, new_columns)
        if new_rows or new_columns or new_plain:
            before = layout.shape
            layout.grow()
            for number in new_plain:
                layout.is_path[number] = with_whole and number == plain[-1]
            named = layout.encoder.columns.items() if new_columns else ()
            columns = {at: column for column, at in named if at in new_columns}
            for view in self.views:
                view.renew(layout, before, new_rows, columns, new_plain)
        present = row.nonzero()[0]
        return Units(rows, plain, transitions, SparseContext(present, row[present]))

    def _learn_transitions(
        self,
        transitions: list[tuple[int, int]],
        failed_at: int | None,
        at: SparseContext,
        shifts: Sequence[Shift],
    ) -> None:
        rows, plain = [SHARED], []
        last = len(transitions) - 1 if failed_at is None else failed_at
        for position, (row, pair) in enumerate(transitions[: last + 1]):
            rows.append(row)
            plain.append(pair)
            if position == last or len(plain) == TRANSITIONS_AT_ONCE or transitions[position + 1][0] in rows:
                outcomes = [1.0] * (len(plain) - 1) + [float(position != failed_at)]
                own = shifts[position + 1 - len(plain) : position + 1]
                self.risks.learn(self.layout.shape, rows, plain, outcomes, at, own)
                rows, plain = [SHARED], []

    def review(self) -> None:
        groups, idle = self.layout.groups(), {"risks": self.risks, "whole": self.whole}.get(self.paused)
        for view in self.views:
            if view is not idle or (view is self.whole and self.graded):
                view.review(self.layout, groups, self.runs - self.reviewed)
        self.reviewed = self.runs

    @property
    def unknowns(self) -> float:
        unknowns = (self.graded or self.whole).unknowns
        if self.named > self.unnamed:
            unknowns = self.risks.unknowns / FOUND_AT_ONCE
        if weight := self.user_clusters.weight:
            # Users of a kind find things out for each other.
            return float(
                unknowns ** (1 - weight) * (UNKNOWNS_PER_PATH * self.user_clusters.paths.end) ** weight
            )
        return unknowns

    @property
    def valuer(self) -> View | None:
        """The view that says what a run is worth once it is past its steps, if any does."""
        return self.graded or (self.whole if self.uses_whole else None)

    def forecast(self, design: MenuDesign, context: Floats, user: str | None, reward: bool = True) -> LogOdds:
        """The reward of each path, or else its chance of success."""
        judge = self.valuer if reward else self.whole if self.uses_whole else None
        centre, variance = chained(design, *self.parts(design, context, judge))
        weight = self.user_clusters.weight
        if user is not None and weight > LEAST_WEIGHT and not design.done and (reward or not self.graded):
            known, mean, reward_variance = self.user_clusters.weigh(user, design.paths)
            spread = reward_variance / (mean * (1 - mean)) ** 2
            log_odds = np.log(mean / (1 - mean)) * np.sqrt(1 + np.pi / 8 * spread)
            centre[known] += weight * (log_odds - centre[known])
            variance[known] += weight * (spread - variance[known])
        return LogOdds(centre, variance)

    def parts(self, design: MenuDesign, context: Floats, judge: View | None) -> tuple[LogOdds, LogOdds]:
        """The log-odds of each transition, and of the verdict on each path. Either may be empty."""
        steps = wholes = _NO_TRIALS
        if self.uses_risks:
            steps = LogOdds(*design.transitions()[0].weigh(self.risks, self.layout, context))
        if judge:
            wholes = LogOdds(
                *design.wholes(self.resumed and design.done > 0).weigh(judge, self.layout, context)
            )
        return steps, wholes


def chained(design: MenuDesign, steps: LogOdds, wholes: LogOdds) -> LogOdds:
    """From `Model.parts` to the log-odds of each path."""
    if len(wholes.centre) and not len(steps.centre):
        return wholes
    return LogOdds(*_chain(*design.transitions()[1:], *steps, *wholes, MAX_LOG_ODDS))


@kernel
def _chain(
    members: Ints,
    bounds: Ints,
    step_centres: Floats,
    step_variances: Floats,
    whole_centres: Floats,
    whole_variances: Floats,
    max_log_odds: float,
) -> tuple[Floats, Floats]:
    """The log-odds of getting past each step of a path, and then past the verdict on it, if there is one."""

    def log_chance(centre: float, variance: float) -> tuple[float, float]:
        odds = math.exp(-abs(centre))
        miss = (odds if centre > 0 else 1.0) / (1 + odds)
        return min(centre, 0.0) - math.log1p(odds), variance * miss * miss

    steps = [log_chance(step_centres[at], step_variances[at]) for at in range(len(step_centres))]
    centres, variances = np.zeros(len(bounds) - 1), np.zeros(len(bounds) - 1)
    least_miss = math.exp(-max_log_odds)
    for path in range(len(centres)):
        log, spread = (
            log_chance(whole_centres[path], whole_variances[path]) if len(whole_centres) else (0.0, 0.0)
        )
        # Logs of chances add up along a path, and so, to first order, do their variances.
        for at in range(bounds[path], bounds[path + 1]):
            log, spread = log + steps[members[at]][0], spread + steps[members[at]][1]
        miss = max(1 - math.exp(log), least_miss)
        centres[path], variances[path] = log - math.log(miss), spread / (miss * miss) + 1e-6
    return centres, variances


@kernel
def _mean_chances(centres: Floats, variances: Floats) -> Floats:
    """By the probit approximation."""
    means = np.zeros(len(centres))
    for at in range(len(centres)):
        means[at] = 1 / (1 + math.exp(min(-centres[at] / math.sqrt(1 + math.pi / 8 * variances[at]), 700.0)))
    return means
