"""What a task's runs say, whichever learner is asked: how likely a path is to work now, and whether it has
got worse. Every answer, page, plan and lock reads both from here."""

import heapq
from collections.abc import Iterable, Sequence
from typing import Any

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.goal import Goal
from trodden_learners.core.intervals import UNKNOWN, Estimate, from_moments, wilson
from trodden_learners.core.memo import Memo
from trodden_learners.core.run import Attempt, Path, Run, path_of
from trodden_learners.core.space import MAX_MENU
from trodden_learners.core.tallies import PathTally, StepTally
from trodden_learners.core.traffic import TrafficWindow
from trodden_learners.health.degradation import RECOVERY, Alarm, Degradation, has_recovered, is_retracted
from trodden_learners.models.goal_control import GoalControl
from trodden_learners.models.latest_results import LatestResults, Subject
from trodden_learners.models.shortlist import merit_of
from trodden_learners.models.step_model import PRIOR_PASSED, PRIOR_STOPPED

# Of the paths most worth weighing, so many are the newest, and so many give way at a time.
NEWEST = DROPPED_AT_ONCE = MAX_MENU // 8
# What a path's first attempts say of its later ones is worth so many of those.
FIRST_ATTEMPT_RUNS = 2


class TrackRecord:
    def __init__(self) -> None:
        self.evidence, self.traffic = Evidence(), TrafficWindow()
        self.first, self.later = LatestResults(self.evidence), LatestResults(self.evidence.later)
        # As many of the paths seen as can be weighed whole: the best records, and the newest.
        self.promising: dict[Path, None] = {}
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
        (self.later if run.tried else self.first).add(number, run)
        if run.is_fresh:
            self.traffic.add(run.at, number, run.path, run.success)

    def remove(self, number: int, run: Run) -> None:
        self.evidence.add(run, -1)
        self.consider(run.path)
        if self.goal:
            self.goal.remove(number, run)
            self._reprice()
        self.traffic.remove(run.at, number)
        (self.later if run.tried else self.first).remove(number, run)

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

    def degradation(self, path: Path, done: int = 0, later: bool = False) -> Degradation | None:
        """Whether the path, or its rest, has got worse: by its own runs, or by a step that it shares."""
        results = self.later if later else self.first

        def by_steps() -> Degradation | None:
            falls = (self.step_degradation(step, later) for step in results.failed_after.keys() & path[done:])
            shared = (fall for fall in falls if fall and results.through_step(path, fall))
            return min(shared, key=lambda fall: (fall.successes / fall.runs, fall.step), default=None)

        return self.memo(
            ("degradation", path, done, later),
            lambda: (None if done else results.degradation(path)) or by_steps(),
        )

    def step_degradation(self, step: str, later: bool = False) -> Degradation | None:
        results = self.later if later else self.first
        return self.memo(("step degradation", step, later), lambda: results.degradation(step))

    def suspects(self) -> list[Subject]:
        """The only ones that can raise an alarm: steps, and then paths."""
        tables = (self.first.steps, self.later.steps, self.first.paths, self.later.paths)
        found: dict[Subject, None] = {
            subject: None
            for table in tables
            for subject, series in table.items()
            if len(series.results) >= RECOVERY and not series.is_clear(RECOVERY)
        }
        return list(found)

    def alarm(self, subject: Subject, after: int = 0) -> Alarm | None:
        """Whether the runs numbered above `after` leave no doubt that a step or a path is failing."""
        if raised := self.first.alarm(subject, after) or self.first.never_works(subject, after):
            return raised
        raised = self.later.alarm(subject, after)
        # A retry may never help, though the tool is sound.
        if raised is None and self.first.series(subject) is None:
            raised = self.later.never_works(subject, after)
        return raised and raised._replace(later=True)

    def has_recovered(self, subject: Subject, raised: Alarm, after: int) -> bool:
        """Whether it has been seen to work since the run numbered `after`, or never failed after all."""
        own, other = (self.later, self.first) if raised.later else (self.first, self.later)
        series = own.series(subject)
        if series is None or not series.results or is_retracted(series, raised, after):
            return True
        if has_recovered(series, raised, after):
            return own.degradation(subject) is None
        # A learner may have moved it to another place in its jobs.
        elsewhere, failed = other.series(subject), series.numbers[series.results.rfind(0)]
        return elsewhere is not None and has_recovered(elsewhere, raised, max(after, failed))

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
        if fall := self.degradation(path, done, later=True):
            return min(wilson(fall.successes, fall.runs), self._usually_after(tried, path, first))
        return self._usually_after(tried, path, first)

    def _usually_after(self, tried: Sequence[Attempt], path: Path, first: Estimate) -> Estimate:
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
            **self.first.dump(),
            "later_results": self.later.dump(),
            "promising": list(self.promising),
            "goal": self.goal and self.goal.dump(),
        }

    @classmethod
    def load(cls, state: dict[str, Any]) -> "TrackRecord":
        self = cls()
        self.evidence, self.traffic = Evidence.load(state["evidence"]), TrafficWindow.load(state["traffic"])
        self.first = LatestResults.load(self.evidence, state)
        self.later = LatestResults.load(self.evidence.later, state.get("later_results"))
        self.promising = dict.fromkeys(map(path_of, state["promising"]))
        if goal := state.get("goal"):
            self.goal, self.evidence.has_goal = GoalControl.load(goal), True
        return self
