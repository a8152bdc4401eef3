"""The part of an answer that follows from its path: the evidence, the reason and the warnings."""

from trodden.domain.fields import Json
from trodden.domain.lock import Lock, band_under
from trodden.recommend.fallbacks import MAX_FALLBACKS, sequel
from trodden.runtime.linked_tasks import Ready
from trodden.state.task_state import TaskState
from trodden_learners.core.intervals import Estimate, any_of, wilson
from trodden_learners.core.learner import Option, Sequel
from trodden_learners.core.run import Attempt, Path
from trodden_learners.health.degradation import USUAL
from trodden_learners.models.gain import Assignment
from trodden_learners.policy.decide import Distribution
from trodden_learners.policy.estimates import Estimator
from trodden_learners.policy.occasion import Occasion

ALL_FAILING = "The task is degraded: even its best path fails more often than it works."
MAY_FALL_SHORT = (
    "No run has shown that this path is enough for the task. "
    "For an agent that makes its path up as it goes, ask POST /v1/next."
)
LAGGING = "The learner is still reading the task's history, so its choice rests on part of it."


class Weighed:
    """One request's distribution, which can explain any of its paths."""

    def __init__(
        self,
        state: TaskState,
        learner: str,
        ready: Ready | None,
        occasion: Occasion,
        lock: Lock | None,
        distribution: Distribution,
    ) -> None:
        self.occasion, self.distribution = occasion, distribution
        self._state, self._learner, self._ready, self._lock = state, learner, ready, lock
        self._done = len(occasion.constraints.done)
        self._warnings = [*distribution.warnings, *([LAGGING] if ready and ready.lags else [])]
        self._warnings += state.record.memo("adherence", lambda: state.adherence.warnings)
        self.estimate = Estimator(
            state.record,
            occasion,
            ready and ready.learner,
            bool(ready and ready.borrows),
            distribution.answer,
        )
        self._explanations: dict[tuple[Path, bool], Json] = {}

    def in_arm(self, assignment: Assignment | None) -> "Weighed":
        if assignment and assignment.to_baseline and (arm := self.distribution.baseline):
            return Weighed(self._state, self._learner, self._ready, self.occasion, self._lock, arm)
        return self

    def explain(self, path: Path, give_up: bool = False) -> Json:
        if (path, give_up) not in self._explanations:
            self._explanations[path, give_up] = self._explain(path, give_up)
        return self._explanations[path, give_up]

    def _explain(self, path: Path, give_up: bool) -> Json:
        state, distribution, done = self._state, self.distribution, self._done
        by_learner = self.estimate.by_learner(path)
        own = by_learner or self.estimate.by_record(path)
        # These follow from the record alone, and so are the same for many contexts.
        k, runs, told, fall_warnings = state.record.memo(("told", path, done), lambda: self._record(path))
        is_held = self._lock is not None and path == distribution.held
        is_baseline = distribution.mode == "baseline"
        if is_baseline:
            degraded, warnings = False, fall_warnings
        else:
            degraded, warnings = (
                self._health_of_held(path, own) if is_held else self._health(own, fall_warnings)
            )
        if state.record.may_fall_short(path):
            warnings = [MAY_FALL_SHORT, *warnings]
        plan, others = self._order(path) if is_baseline else sequel(state, distribution, self.estimate, path)
        why = f"Chosen because {self._reason(path, by_learner)}; {told}."
        return {
            "learner": self._learner,
            "mode": distribution.mode,
            "k": k,
            "band": band_under(self._lock, path, k, state.evidence.total.runs),
            "success": _interval(own),
            "runs": runs,
            "fallbacks": [{"path": other, "success": _interval(success)} for other, success in others],
            "plan": [path, *(option.path for option in plan)],
            "job_success": _interval(any_of([own, *(option.success for option in plan)]) if plan else own),
            "give_up": give_up,
            "why": f"Give up: {self._reason_to_give_up()}. This path is the least bad." if give_up else why,
            "degraded": degraded,
            "warnings": self._warnings + warnings,
        }

    def _order(self, path: Path) -> Sequel:
        """The rest of the baseline's."""
        order, record = self.distribution.order, self._state.record
        tried = (*self.occasion.tried, Attempt(path))
        options = [
            Option(other, record.estimate_after((*tried, *map(Attempt, order[:at])), other, self._done))
            for at, other in enumerate(order)
        ]
        others = [option for option in options if option.path != path]
        return Sequel(options[: max(self.occasion.attempts_left - 1, 0)], others[:MAX_FALLBACKS])

    def _reason(self, path: Path, by_learner: Estimate | None) -> str:
        if self.distribution.mode == "baseline":
            return "this job gets the task's baseline, and it is next in that order"
        held, answer = self.distribution.held, self.distribution.answer
        pinned = self._lock.k if self._lock is not None and held is not None else 0.0
        if path == held:
            return (
                "the task is locked to it" if pinned == 1 else f"it is pinned at {pinned * 100:.6g}% of runs"
            )
        if answer is None or path in self.distribution.reserved:
            return "its runs teach nothing, and it is tried now and then to see whether they still do not"
        position = answer.menu.index[path]
        reason = answer.reason(position)
        if self.distribution.chances[position] > 2 * answer.chances[position]:
            if self.distribution.is_capped:
                reason = "it is the best proven path, and unproven ones are held to a share of the runs"
            elif self._state.record.goal:
                reason = "it keeps the task within its goal's limits"
        if by_learner:
            reason += f", and is about {by_learner.mean:.0%} likely to work"
        if held is None:
            return reason
        left = f"the pin leaves {(1 - pinned) * 100:.6g}% of runs to other paths"
        return left if len(answer.menu) == 1 else f"{left}, and of those {reason}"

    def _reason_to_give_up(self) -> str:
        answer = self.distribution.answer
        if not self.occasion.attempts_left:
            return f"no attempt is left, since `attempts` is {self.occasion.attempts}"
        if self.distribution.mode == "baseline":
            return "this job gets the task's baseline, which has no further attempt"
        if self.distribution.over_limits:
            return "another attempt would break the goal's limits"
        if answer is None:
            return "the task is locked to a path that has failed"
        return "no attempt is worth its cost" if answer.give_up else "every allowed path has failed"

    def _record(self, path: Path) -> tuple[float, int, str, list[str]]:
        """The path's K, its runs, its record in words, and a warning if it has got worse."""
        record, done, warnings = self._state.record, self._done, []
        runs, successes, _ = map(int, record.evidence.record(path, done))
        subject = "the rest of it" if done else "it"
        if runs:
            words = f"{subject} has worked in {successes:,} of {runs:,} {'run' if runs == 1 else 'runs'}"
        else:
            words = f"{subject} has not been run yet"
        if (later := record.evidence.later.record(path, done)).runs:
            after = f"{later.successes:,.0f} of {later.runs:,.0f} later attempts"
            words = f"{words}, and in {after}" if runs else f"{subject} has worked in {after}"
        if fall := record.degradation(path, done):
            whose = "" if fall.step is None else f"{fall.step!r} has worked "
            words += f", but {whose}in {fall.successes} of its last {fall.runs}"
            whose = "This path's latest runs" if fall.step is None else f"The latest calls of {fall.step!r}"
            how = "much" if fall.runs <= USUAL else "clearly"
            warnings.append(f"{whose} are {how} worse than its earlier ones.")
        if done and done == len(path):
            words = "all of its steps are already done"
        return record.traffic.k(path), runs, words, warnings

    def _health_of_held(self, path: Path, own: Estimate) -> tuple[bool, list[str]]:
        state, held = self._state, f"The {self.distribution.mode} path"
        degraded = state.watch.degraded
        warnings = [f"{held} is degraded: it does clearly worse than it did."] if degraded else []
        if state.allowed.over_budget(path, self._done):
            warnings.append(f"{held} is over the fragility budget.")
        elif not degraded and own.high < 0.5 and not self.occasion.tried:
            warnings.append(f"{held} fails more often than it works.")
        return degraded, warnings

    def _health(self, own: Estimate, fall_warnings: list[str]) -> tuple[bool, list[str]]:
        if self.occasion.tried:
            # Low chances on a job that has proved hard say nothing of the task.
            return False, fall_warnings
        doubtful = fall_warnings or own.high < 0.5 or self._state.record.memo("failing", self._failing_lately)
        all_failing = bool(doubtful) and self._best_chance() < 0.5
        return all_failing, [*fall_warnings, ALL_FAILING] if all_failing else fall_warnings

    def _failing_lately(self) -> bool:
        """Paths that were each seldom run show only together that they all fail."""
        latest = self._state.traffic.successes[-USUAL:]
        return wilson(sum(latest), len(latest)).high < 0.5

    def _best_chance(self) -> float:
        answer, held = self.distribution.answer, self.distribution.held
        assert answer is not None
        best = answer.menu.paths[answer.values.argmax()]
        estimates = {path: self.estimate(path) for path in (best, held) if path is not None}
        # That a new path may not be enough is no sign that the task is failing.
        unproven = self._state.record.may_fall_short
        return max(own.high if unproven(path) else own.mean for path, own in estimates.items())


def _interval(estimate: Estimate) -> Json:
    mean, low, high = estimate
    return {"mean": mean, "low": low, "high": high}
