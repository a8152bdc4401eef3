"""What a task's runs say, whichever learner is asked: how likely a path is to work now, and whether it has
got worse. Every answer, page, plan and lock reads both from here."""

import heapq
from bisect import insort
from collections.abc import Iterable, Sequence
from typing import Any

from trodden_learners.core.counts import MAX_PATHS, MAX_STEPS
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.goal import Goal
from trodden_learners.core.intervals import UNKNOWN, Estimate, from_moments, wilson
from trodden_learners.core.memo import Memo
from trodden_learners.core.run import EDGE, Attempt, Path, Run, path_of
from trodden_learners.core.space import MAX_MENU
from trodden_learners.core.tallies import PathTally, StepTally, make_room
from trodden_learners.core.traffic import TrafficWindow
from trodden_learners.health.degradation import (
    LEAST_EARLIER_RUNS,
    STEEP,
    Degradation,
    degradation,
    earlier_rate,
)
from trodden_learners.health.series import Series
from trodden_learners.models.goal_control import GoalControl
from trodden_learners.models.shortlist import merit_of
from trodden_learners.models.step_model import PRIOR_PASSED, PRIOR_STOPPED

# Of the paths most worth weighing, so many are the newest, and so many give way at a time.
NEWEST = DROPPED_AT_ONCE = MAX_MENU // 8
# What a path's first attempts say of its later ones is worth so many of those.
FIRST_ATTEMPT_RUNS = 2


class TrackRecord:
    def __init__(self) -> None:
        self.evidence, self.traffic = Evidence(), TrafficWindow()
        self.path_series: dict[Path, Series] = {}
        self.step_series: dict[str, Series] = {}
        # For each step's latest failures: the run's number, and the step before.
        self.failed_after: dict[str, list[tuple[int, str]]] = {}
        # As many of the paths seen as can be weighed whole: the best records, and the newest.
        self.promising: dict[Path, None] = {}
        # A locked path is held to its best (successes, runs), since a long fall wears down its average.
        self.best_records: dict[Path, tuple[float, float]] = {}
        # Whether the task makes up new paths, which nobody has said are enough for its work.
        self.composes = False
        self.goal: GoalControl | None = None
        # What is worked out from the record, until it changes. `large` is for spaces and distributions.
        self.memo, self.large_memo = Memo(1024), Memo(8)

    def changed(self) -> None:
        self.memo.clear()
        self.large_memo.clear()

    def set_goal(self, goal: Goal | None, earlier: Iterable[tuple[int, Run]] = ()) -> None:
        """Call it after `Evidence.set_weights`, since the goal sets the weight of cost from here on."""
        if goal != (self.goal and self.goal.goal):
            self.goal = GoalControl(goal, earlier) if goal else None
        if self.goal:
            self.goal.own_weight = self.evidence.cost_weight
        self.evidence.has_goal = goal is not None
        self._reprice()
        self.changed()

    def _reprice(self) -> None:
        if self.goal:
            self.evidence.set_weights(self.goal.cost_weight(self.evidence), self.evidence.latency_weight)

    def add(self, number: int, run: Run) -> None:
        """`number` is the run's place in the task's history, by which it can be removed."""
        self.evidence.add(run)
        self.consider(run.path)
        if self.goal:
            self.goal.add(number, run, self.evidence)
            self._reprice()
        if run.tried:
            return
        path, at = run.path, run.at
        if not run.done:
            self.traffic.add(at, number, path, run.success)
            _series(self.path_series, path, MAX_PATHS).add(at, number, run.success)
        for position, verdict in enumerate(run.verdicts):
            if verdict is not None:
                _series(self.step_series, path[position], MAX_STEPS).add(at, number, verdict)
                if not verdict:
                    self._note_failure(number, path[position - 1] if position else EDGE, path[position])

    def _note_failure(self, number: int, before: str, step: str) -> None:
        if step not in self.failed_after:
            make_room(self.failed_after, MAX_STEPS, len)
        failures = self.failed_after.setdefault(step, [])
        insort(failures, (number, before))
        del failures[: -2 * STEEP]

    def remove(self, number: int, run: Run) -> None:
        self.evidence.add(run, -1)
        self.consider(run.path)
        if self.goal:
            self.goal.remove(number, run)
            self._reprice()
        self.traffic.remove(run.at, number)
        for series in (self.path_series.get(run.path), *map(self.step_series.get, run.path)):
            if series is not None:
                series.remove(run.at, number)
        for step in self.failed_after.keys() & run.path:
            self.failed_after[step] = [failure for failure in self.failed_after[step] if failure[0] != number]

    def mention(self, path: Path, sign: int) -> None:
        """For an outcome that teaches nothing, or with a sign of −1 its retraction."""
        self.evidence.mention(path, sign)
        self.consider(path)

    def consider(self, path: Path) -> None:
        self.changed()
        if path not in self.evidence.paths:
            self.promising.pop(path, None)
        elif path not in self.promising:
            self.promising[path] = None
            self.evidence.paths_version += 1
            if len(self.promising) > MAX_MENU:
                for worst in heapq.nsmallest(DROPPED_AT_ONCE, list(self.promising)[:-NEWEST], self.merit):
                    del self.promising[worst]

    def merit(self, path: Path) -> float:
        tally = self.evidence.paths.get(path) or PathTally()
        return merit_of(tally.runs, tally.reward)

    def degradation(self, path: Path, done: int = 0) -> Degradation | None:
        """Whether the path, or its rest, has got worse: by its own runs, or by a step that it shares."""
        return self.memo(
            ("degradation", path, done),
            lambda: (None if done else self._own_degradation(path)) or self._shared_degradation(path, done),
        )

    def _own_degradation(self, path: Path) -> Degradation | None:
        series, best = self.path_series.get(path), self.best_records.get(path)
        tally = self.evidence.paths.get(path)
        if series is None or not (best or (tally and tally.runs >= LEAST_EARLIER_RUNS)):
            return None
        runs, successes, _ = self.evidence.record(path)
        at_best = wilson(*best).low if best and best[0] else 0.0
        return degradation(series, lambda latest: max(earlier_rate((successes, runs), latest), at_best))

    def _shared_degradation(self, path: Path, done: int) -> Degradation | None:
        own, found = self.path_series.get(path), []
        for step in self.failed_after.keys() & path[done:]:
            fall = self.step_degradation(step)
            # A step whose failures a run gets past does not bring its paths down.
            if fall is None or 2 * self.evidence.steps[step].fatal < self.evidence.steps[step].failures:
                continue
            series = self.step_series[step]
            began = series.moment(series.results.index(0, -fall.runs))
            # The path's own latest run, if it has worked since, says more of it.
            if not (own is not None and own.results[-1:] == b"\1" and own.moment(-1) > began):
                found.append((fall.successes / fall.runs, step, fall))
        return min(found)[2] if found else None

    def step_degradation(self, step: str) -> Degradation | None:
        def judge() -> Degradation | None:
            tally, series = self.evidence.steps.get(step), self.step_series.get(step)
            befores = [before for _, before in self.failed_after.get(step, ())][-STEEP:]
            pair = self.evidence.transitions.get((max(befores, key=befores.count, default=EDGE), step))
            if tally is None or series is None or pair is None:
                return None
            # A step that has always failed after a certain other has not changed when that pair is run more.
            records = [(each.runs - each.failures, each.runs) for each in (tally, pair)]
            fall = degradation(series, lambda latest: min(earlier_rate(each, latest) for each in records))
            return fall and fall._replace(step=step)

        return self.memo(("step degradation", step), judge)

    def estimate(self, path: Path, done: int = 0) -> Estimate:
        """The chance that the path, or its rest, works now: by its own runs, or else by its steps."""
        return self.memo(("estimate", path, done), lambda: self._estimate(path, done))

    def _estimate(self, path: Path, done: int) -> Estimate:
        if done and done == len(path):
            return self.if_enough(path, Estimate(1.0, 1.0, 1.0))
        runs, successes, _ = self.evidence.record(path, done)
        if not runs:
            return self.if_enough(path, self._by_steps(path[done:]))
        whole, fall = wilson(successes, runs), self.degradation(path, done)
        if fall is None:
            return whole
        latest = wilson(fall.successes, fall.runs)
        return latest if fall.step is None else Estimate(*(a * b for a, b in zip(whole, latest, strict=True)))

    def may_fall_short(self, path: Path) -> bool:
        """Whether the task composes paths, and no run has shown this one to be enough."""
        if not self.composes:
            return False
        tallies = filter(None, (self.evidence.paths.get(path), self.evidence.later.paths.get(path)))
        return not any(each.successes for tally in tallies for each in (tally, *tally.rests.values()))

    def if_enough(self, path: Path, by_parts: Estimate) -> Estimate:
        """A path's parts say whether it will run to its end, and not whether that gets the work done."""
        if not self.may_fall_short(path):
            return by_parts
        return Estimate(by_parts.mean * UNKNOWN.mean, by_parts.low * UNKNOWN.low, by_parts.high)

    def estimate_after(self, tried: Sequence[Attempt], path: Path, done: int = 0) -> Estimate:
        """The chance that the path works on a job where these attempts have failed."""
        first = self.estimate(path, done)
        if not tried or (done and done == len(path)):
            return first
        later, pairs = self.evidence.later.paths.get(path), self.evidence.after
        # The failure that says most is the one after which the path has done worst.
        seen = [tally for attempt in tried if (tally := pairs.get((attempt.path, path)))]
        tally = min(seen, key=lambda each: merit_of(each.runs, each.successes), default=later)
        if tally is None or not tally.runs:
            return first._replace(low=0.0)
        successes, runs = tally.successes + FIRST_ATTEMPT_RUNS * first.mean, tally.runs + FIRST_ATTEMPT_RUNS
        return wilson(successes, runs)._replace(mean=successes / runs)

    def _by_steps(self, steps: Path) -> Estimate:
        if not any(step in self.evidence.steps for step in steps):
            return UNKNOWN
        mean = square = 1.0
        for step in steps:
            passed, stopped = PRIOR_PASSED, PRIOR_STOPPED
            if tally := self.evidence.steps.get(step):
                worked, failed = self.step_record(step)
                fatal = failed * tally.stopped / (tally.failures + tally.blame) if tally.stopped else 0.0
                passed, stopped = worked + failed - fatal + 0.5, fatal + 0.5
            weight = passed + stopped
            mean *= passed / weight
            square *= passed * (passed + 1) / (weight * (weight + 1))
        return from_moments(mean, square - mean * mean)

    def step_record(self, step: str) -> tuple[float, float]:
        """How often the step works and fails now, with its shares of the failures that named no step."""
        if fall := self.step_degradation(step):
            return fall.successes, fall.runs - fall.successes
        tally = self.evidence.steps.get(step) or StepTally()
        return max(tally.runs - tally.failures + tally.credit, 0.0), max(tally.failures + tally.blame, 0.0)

    def dump(self) -> dict[str, Any]:
        return {
            "evidence": self.evidence.dump(),
            "traffic": self.traffic.dump(),
            "path_series": [[path, *series.dump()] for path, series in self.path_series.items()],
            "step_series": [[step, *series.dump()] for step, series in self.step_series.items()],
            "failed_after": {step: list(failures) for step, failures in self.failed_after.items()},
            "promising": list(self.promising),
            "goal": self.goal and self.goal.dump(),
        }

    @classmethod
    def load(cls, state: dict[str, Any]) -> "TrackRecord":
        self = cls()
        self.evidence, self.traffic = Evidence.load(state["evidence"]), TrafficWindow.load(state["traffic"])
        self.path_series = {path_of(path): Series(*columns) for path, *columns in state["path_series"]}
        self.step_series = {step: Series(*columns) for step, *columns in state["step_series"]}
        self.failed_after = {
            step: list(map(tuple, failures)) for step, failures in state["failed_after"].items()
        }
        self.promising = dict.fromkeys(map(path_of, state["promising"]))
        if goal := state.get("goal"):
            self.goal, self.evidence.has_goal = GoalControl.load(goal), True
        return self


def _series(table: dict[Any, Series], key: object, limit: int) -> Series:
    series = table.get(key)
    if series is None:
        make_room(table, limit, lambda series: len(series.results))
        series = table[key] = Series()
    return series
