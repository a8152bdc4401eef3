"""Which of a task's alerts should open, and which should end. The verdicts are not made here."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trodden.alerts.alert import FAILURES, Alert, Finding, Resolution
from trodden.runtime.suggestions import paths_lacking_outcomes
from trodden.state.task_state import TaskState
from trodden_learners.core.run import Path
from trodden_learners.health.degradation import STEEP, USUAL, Alarm
from trodden_learners.models.latest_results import Subject
from trodden_learners.policy.eligibility import Constraints

# Of failing steps and paths, in one task.
MAX_STANDING = 100


class Surroundings(NamedTuple):
    """What bears on a task's alerts, and is not in its log."""

    blocked: frozenset[str]
    suggested: Mapping[Path, int]
    # Recommendations since the last outcome, once they have gone unanswered for too long.
    unanswered: int = 0


class Changes(NamedTuple):
    seq: int
    # By the alert's number.
    ended: dict[int, Resolution]
    found: list[Finding]


class Judge:
    def __init__(self, state: TaskState, latest: Sequence[Alert], around: Surroundings) -> None:
        """`latest` has the latest alert of each subject, open or not."""
        self._state, self._record, self._around, self._latest = state, state.record, around, latest
        self._changes = Changes(state.seq, {}, [])
        self._lock = state.watch.lock(time.time())
        self._failing: set[Subject] = set()
        # The runs up to here have raised an alert already, and must not raise another.
        self._spent: dict[Subject, int] = {}

    def changes(self) -> Changes:
        self._end_failures()
        self._find_failures()
        standing: dict[str, Alert] = {alert.finding.kind: alert for alert in self._latest if alert.standing}
        for kind, find in (
            ("no_eligible_path", self._no_eligible_path),
            ("degraded_lock", self._degraded_lock),
            ("losing_to_baseline", self._losing_to_baseline),
            ("goal_missed", self._goal_missed),
            ("missing_outcomes", self._missing_outcomes),
        ):
            alert = standing.get(kind)
            found = find(alert.finding if alert else None)
            if alert and not (found and found.about == alert.finding.about):
                self._changes.ended[alert.number], alert = "cleared", None
            if found and not alert:
                self._changes.found.append(found)
        return self._changes

    def _end_failures(self) -> None:
        for alert in self._latest:
            if alert.finding.kind not in FAILURES or (subject := alert.finding.about) is None:
                continue
            if not alert.standing:
                self._spent[subject] = alert.seq
            elif resolution := self._resolution(alert, subject):
                self._changes.ended[alert.number] = resolution
                self._spent[subject] = alert.seq if resolution == "cleared" else self._state.seq
            else:
                self._failing.add(subject)

    def _resolution(self, alert: Alert, subject: Subject) -> Resolution | None:
        if not self._around.blocked.isdisjoint(_steps(subject)):
            return "blocked"
        successes, runs, usual, later = alert.finding.basis
        raised = Alarm(int(successes), int(runs), usual, bool(later))
        if self._record.has_recovered(subject, raised, alert.seq):
            return "recovered"
        # To dismiss a tool that works less well is not to dismiss its death.
        series = (self._record.later if later else self._record.first).series(subject)
        if alert.resolution == "dismissed" and series is not None:
            since = series.by_run(alert.seq)
            if since.streak >= USUAL and sum(since.results) >= STEEP:
                return "cleared"
        return None

    def _find_failures(self) -> None:
        for subject in self._record.suspects():
            steps = _steps(subject)
            if subject in self._failing or not self._around.blocked.isdisjoint(steps):
                continue
            alarm = self._record.alarm(subject, max(self._spent.get(each, 0) for each in (subject, *steps)))
            if alarm is None or len(self._failing) >= MAX_STANDING:
                continue
            if isinstance(subject, str):
                self._changes.found.append(
                    Finding("failing_step", _told(alarm, "call"), subject, None, alarm)
                )
            elif any(self._explains(step, alarm) for step in subject):
                continue
            else:
                self._changes.found.append(Finding("failing_path", _told(alarm, "run"), None, subject, alarm))
            self._failing.add(subject)

    def _explains(self, step: str, alarm: Alarm) -> bool:
        """Whether a path's failures are this step's, which has its own alert or is about to."""
        results = self._record.later if alarm.later else self._record.first
        is_falling = step in self._failing or self._record.step_degradation(step, alarm.later) is not None
        return is_falling and results.ends_runs(step)

    def _no_eligible_path(self, _: Finding | None) -> Finding | None:
        allowed, blocked, lock = self._state.allowed, self._around.blocked, self._lock
        if lock is not None and lock.k == 1:
            step = min(blocked.intersection(lock.path), default=None)
            detail = "is blocked and on the locked path, so every recommendation is refused."
            return None if step is None else Finding("no_eligible_path", detail, step, lock.path)
        if not blocked and self._state.settings.fragility_budget is None:
            return None
        if lock is not None and blocked.isdisjoint(lock.path):
            return None
        space = allowed.eligible(Constraints(avoid=blocked))
        if not space.size:
            step = min(blocked.intersection(allowed.space.steps), default=None)
            detail = "is blocked and no allowed path is left, so every recommendation is refused."
            return None if step is None else Finding("no_eligible_path", detail, step)
        if not allowed.within_budget(space, 0).size:
            detail = "every allowed path is over the fragility budget, so the safest of them is given."
            return Finding("no_eligible_path", detail)
        return None

    def _degraded_lock(self, standing: Finding | None) -> Finding | None:
        if (lock := self._lock) is None:
            return None
        causes = (step for step in lock.path if step in self._failing and self._record.first.ends_runs(step))
        step = next(causes, None)
        if step is None and lock.path not in self._failing:
            return None
        if standing and standing.path == lock.path:
            return standing
        if not self._state.watch.degraded:
            return None
        how = "is failing, and the task is" if step is None else "is failing, on a path that the task is"
        return Finding("degraded_lock", f"{how} {lock.mode} to{' it' * (step is None)}.", step, lock.path)

    def _losing_to_baseline(self, standing: Finding | None) -> Finding | None:
        gain = self._state.gain
        if gain.baseline is None:
            return None
        verdict, success = gain.verdict, gain.changes[0]
        # A verdict at the edge comes and goes with each job.
        if standing and verdict == "undecided" and success.mean < 0:
            return standing
        if verdict != "worse":
            return None
        how = (
            f"succeeded {-100 * success.mean:.1f} points less often than"
            if success.high < 0
            else "were worth less, with their cost and time, than"
        )
        return standing or Finding("losing_to_baseline", f"the learner's jobs {how} the baseline's.")

    def _goal_missed(self, standing: Finding | None) -> Finding | None:
        control = self._record.goal
        if (
            control is None
            or not (standing or control.missed)
            or (status := control.status()).met is not False
        ):
            return None
        figures = {
            "min_success": f"success was {status.success or 0:.1%}",
            "max_p95_ms": f"p95 was {status.p95_ms or 0:,.0f} ms",
            "max_cost": f"the mean cost was {status.cost or 0:.3g}",
        }
        short = " and ".join(figures[part] for part in control.missed)
        return standing or Finding("goal_missed", f"over {status.jobs:,} jobs, {short}.")

    def _missing_outcomes(self, standing: Finding | None) -> Finding | None:
        state, (blocked, suggested, unanswered) = self._state, self._around

        def is_offered(path: Path) -> bool:
            is_declared = state.settings.declared is None or path in state.allowed
            return is_declared and blocked.isdisjoint(path)

        if standing and (path := standing.path) is not None:
            # Another worker may not have saved the counts that it raised this on.
            times = max(suggested.get(path, 0), *standing.basis)
            if is_offered(path) and 2 * state.answered.get(path, 0) < times:
                return standing
        elif standing and state.outcomes <= standing.basis[0]:
            return standing
        if lacking := list(filter(is_offered, paths_lacking_outcomes(suggested, state.answered))):
            path = max(lacking, key=suggested.__getitem__)
            detail = (
                f"was recommended {suggested[path]:,} times, and {state.answered.get(path, 0):,} came back."
            )
            return Finding("missing_outcomes", detail, None, path, [suggested[path]])
        if unanswered:
            detail = f"no outcome has come back for {unanswered:,} recommendations."
            return Finding("missing_outcomes", detail, basis=[state.outcomes])
        return None


def _steps(subject: Subject) -> Path:
    return (subject,) if isinstance(subject, str) else subject


def _told(alarm: Alarm, noun: str) -> str:
    failures = alarm.runs - alarm.successes
    count = f"{failures} of {alarm.runs} {noun}s" if alarm.successes else f"{failures} {noun}s in a row"
    before = (
        f"used to work at least {int(100 * alarm.usual)}% of the time"
        if alarm.usual
        else "has hardly ever worked"
    )
    return f"failed {count}{' in later attempts' * alarm.later}, and {before}."
