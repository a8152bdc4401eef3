"""What a task has gained over its baseline."""

import hashlib
from collections.abc import Sequence
from typing import Any, Literal

import orjson

from trodden.domain.fields import Json
from trodden.domain.reading import run_of
from trodden.domain.settings import Settings
from trodden_learners.core.intervals import Estimate
from trodden_learners.core.run import Run
from trodden_learners.models.gain import COST, SECONDS, Assignment, Comparison, Result
from trodden_learners.models.track_record import TrackRecord

Verdict = Literal["better", "worse", "undecided", "shadow"]
# Of earlier baselines too, since an import brings outcomes before the settings that they belong to.
MAX_TRIALS = 3
MAX_OPEN_JOBS = 256


def digest(*parts: object) -> str:
    """The same on every worker."""
    return hashlib.blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS), digest_size=8).hexdigest()


def job_key(request: Json, attempts: Sequence[Sequence[str]]) -> str:
    """By which a job is known again after these attempts: its id, or else all that was said of it."""
    if job := request.get("job"):
        return digest(job, request.get("user"))
    return digest(request.get("user"), request.get("context") or {}, attempts)


class Trial:
    """The comparison with one baseline."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        # First attempts: given in a shadow, those in which Trodden agreed, and those that took another path.
        self.shadowed = self.agreed = self.ignored = 0


class Gain:
    def __init__(self, record: TrackRecord) -> None:
        self._record, self._trials = record, dict[str, Trial]()
        # The latest jobs whose last attempt failed, by `job_key`: when, in which trial, and in which arm.
        self.open_jobs: dict[str, tuple[float, str, Assignment]] = {}
        self.configure(Settings({}))

    def configure(self, settings: Settings) -> None:
        self._settings, self.baseline = settings, settings.baseline
        # With other paths or other arms it is another comparison. The share may change within one.
        self.trial_id = digest(self.baseline.paths, self.baseline.by)[:8] if self.baseline else ""

    def count(self, seq: int, outcome: Json, run: Run | None, sign: int) -> None:
        """An outcome counts in the arm that its job was put in, whichever path it took."""
        told = outcome.get("baseline_trial")
        if told is None or outcome.get("cancelled") or ("done" in outcome and "tried" not in outcome):
            return
        trial = self._trials.get(told["id"]) or (self._begin(seq, told) if sign > 0 else None)
        if trial is None or seq < trial.comparison.starts[0]:
            return
        # A failure that a block excuses teaches nothing, but the job still failed.
        run = run or run_of(outcome | {"blocked": None})
        assert run is not None
        assignment = Assignment(
            outcome.get("mode") == "baseline" and told["share"] > 0, told["share"], told["group"]
        )
        trial.comparison.add(
            seq, assignment, Result(not run.tried, run.success, run.cost, run.seconds, run.at), sign
        )
        if not run.tried:
            trial.shadowed += sign * ("agreed" in told)
            trial.agreed += sign * told.get("agreed", False)
            trial.ignored += sign * ("recommended" in outcome)
        if sign > 0 and not run.success and "imported" not in outcome:
            key = job_key(outcome, [*(attempt.path for attempt in run.tried), run.path])
            self.open_jobs.pop(key, None)
            self.open_jobs[key] = run.at, told["id"], assignment
            if len(self.open_jobs) > MAX_OPEN_JOBS:
                del self.open_jobs[next(iter(self.open_jobs))]

    def _begin(self, seq: int, told: Json) -> Trial:
        if len(self._trials) >= MAX_TRIALS:
            del self._trials[next(id for id in self._trials if id != self.trial_id)]
        trial = self._trials[told["id"]] = Trial(Comparison(seq, told["by"] == "user"))
        return trial

    @property
    def trial(self) -> Trial:
        return self._trials.get(self.trial_id) or _NO_JOBS

    @property
    def is_shadow(self) -> bool:
        return self.baseline is not None and self.baseline.share == 1

    @property
    def share(self) -> float:
        """Of new jobs, how many get the baseline now. Under `max_loss` it may be more than the setting."""
        if (baseline := self.baseline) is None:
            return 0.0
        return self._record.memo("baseline share", lambda: self.trial.comparison.share(baseline))

    @property
    def changes(self) -> tuple[Estimate, Estimate | None, Estimate | None]:
        """Learned minus baseline for each job: success, cost and seconds."""
        own = self.trial.comparison
        return self._record.memo("gain", lambda: (own.success(), own.spending(COST), own.spending(SECONDS)))

    @property
    def verdict(self) -> Verdict:
        """By what the task asks for: success, less cost and time at their weights, or else its goal."""
        if self.is_shadow:
            return "shadow"
        (_, low, high), cost, seconds = self.changes
        control = self._record.goal
        # Success beyond the goal is worth nothing to it.
        if control and control.goal.min_success and cost and cost.high < 0 and control.status().met:
            return "better"
        for weight, spent in zip(self._settings.weights, (cost, seconds), strict=True):
            if weight and spent:
                low, high = low - weight * spent.high, high - weight * spent.low
        if high < 0 and not self._pays_for_goal():
            return "worse"
        return "better" if low > 0 else "undecided"

    def _pays_for_goal(self) -> bool:
        """Whether fewer successes may be the price of what the goal asks for."""
        if (control := self._record.goal) is None:
            return False
        goal, (_, cost, seconds) = control.goal, self.changes
        thrifty = goal.max_cost or (goal.min_success and "min_success" not in control.missed)
        return any(
            wanted and spent and spent.mean < 0
            for wanted, spent in ((thrifty, cost), (goal.max_p95_ms, seconds))
        )

    @property
    def nbytes(self) -> int:
        arrays = (trial.comparison for trial in self._trials.values())
        return sum(each.groups.nbytes + each.periods.nbytes for each in arrays) + 300 * len(self.open_jobs)

    def dump(self) -> list[Any]:
        trials = [
            [id, trial.comparison.dump(), trial.shadowed, trial.agreed, trial.ignored]
            for id, trial in self._trials.items()
        ]
        return [trials, [[key, at, id, *arm] for key, (at, id, arm) in self.open_jobs.items()]]

    def load(self, dumped: list[Any]) -> None:
        trials, open_jobs = dumped
        for id, comparison, *counts in trials:
            trial = self._trials[id] = Trial(Comparison.load(comparison))
            trial.shadowed, trial.agreed, trial.ignored = counts
        self.open_jobs = {key: (at, id, Assignment(*arm)) for key, at, id, *arm in open_jobs}


_NO_JOBS = Trial(Comparison(0, False))
