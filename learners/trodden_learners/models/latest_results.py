"""The latest results of each path and step, and the health that they show. First attempts have one such
table and later attempts another, since each is compared only with its own past."""

from bisect import insort
from typing import Any

from trodden_learners.core.counts import MAX_PATHS, MAX_STEPS, Counts
from trodden_learners.core.intervals import wilson
from trodden_learners.core.run import EDGE, Path, Run, path_of
from trodden_learners.core.tallies import make_room
from trodden_learners.health.degradation import (
    LEAST_EARLIER_RUNS,
    STEEP,
    Alarm,
    Degradation,
    UsualRate,
    alarm,
    degradation,
    earlier_rate,
    never_works,
)
from trodden_learners.health.series import Series

# A step, or a path.
Subject = str | Path


class LatestResults:
    def __init__(self, counts: Counts) -> None:
        self._counts = counts
        self.paths: dict[Path, Series] = {}
        self.steps: dict[str, Series] = {}
        # For each step's latest failures: the run's number, and the step before.
        self.failed_after: dict[str, list[tuple[int, str]]] = {}
        # A locked path is held to its best (successes, runs), since a long fall wears down its average.
        self.best_records: dict[Path, tuple[float, float]] = {}

    def add(self, number: int, run: Run) -> None:
        path, at = run.path, run.at
        if not run.done:
            _series(self.paths, path, MAX_PATHS).add(at, number, run.success)
        for position, verdict in enumerate(run.verdicts):
            if verdict is not None:
                _series(self.steps, path[position], MAX_STEPS).add(at, number, verdict)
                if not verdict:
                    self._note_failure(number, path[position - 1] if position else EDGE, path[position])

    def _note_failure(self, number: int, before: str, step: str) -> None:
        if step not in self.failed_after:
            make_room(self.failed_after, MAX_STEPS, len)
        failures = self.failed_after.setdefault(step, [])
        insort(failures, (number, before))
        del failures[: -2 * STEEP]

    def remove(self, number: int, run: Run) -> None:
        for series in (self.paths.get(run.path), *map(self.steps.get, run.path)):
            if series is not None:
                series.remove(run.at, number)
        for step in self.failed_after.keys() & run.path:
            self.failed_after[step] = [failure for failure in self.failed_after[step] if failure[0] != number]

    def series(self, subject: Subject) -> Series | None:
        return self.steps.get(subject) if isinstance(subject, str) else self.paths.get(subject)

    def degradation(self, subject: Subject) -> Degradation | None:
        """By its own results."""
        series = self.series(subject)
        if series is None or (usual_rate := self._usual_rate(subject)) is None:
            return None
        fall = degradation(series, usual_rate)
        return fall._replace(step=subject) if fall and isinstance(subject, str) else fall

    def alarm(self, subject: Subject, after: int) -> Alarm | None:
        series = self.series(subject)
        if series is None or (usual_rate := self._usual_rate(subject)) is None:
            return None
        return alarm(series, usual_rate, after)

    def never_works(self, subject: Subject, after: int) -> Alarm | None:
        series = self.series(subject)
        return None if series is None else never_works(series, self._record(subject), after)

    def ends_runs(self, step: str) -> bool:
        """A step whose failures a run gets past does not bring its paths down."""
        tally = self._counts.steps.get(step)
        return tally is not None and 2 * tally.fatal >= tally.failures

    def through_step(self, path: Path, fall: Degradation) -> bool:
        """Whether a step's fall is the path's too."""
        assert fall.step is not None
        own, series = self.paths.get(path), self.steps[fall.step]
        began = series.moment(series.results.index(0, -fall.runs))
        # The path's own latest run, if it has worked since, says more of it.
        has_worked = own is not None and own.results[-1:] == b"\1" and own.moment(-1) > began
        return self.ends_runs(fall.step) and not has_worked

    def _record(self, subject: Subject) -> tuple[float, float]:
        """Successes and runs."""
        if isinstance(subject, str):
            tally = self._counts.steps.get(subject)
            return (tally.runs - tally.failures, tally.runs) if tally else (0, 0)
        runs, successes, _ = self._counts.record(subject)
        return successes, runs

    def _usual_rate(self, subject: Subject) -> UsualRate | None:
        whole = self._record(subject)
        if isinstance(subject, str):
            befores = [before for _, before in self.failed_after.get(subject, ())][-STEEP:]
            pair = self._counts.transitions.get((max(befores, key=befores.count, default=EDGE), subject))
            if pair is None:
                return None
            # A step that has always failed after a certain other has not changed when that pair is run more.
            records = [whole, (pair.runs - pair.failures, pair.runs)]
            return lambda latest: min(earlier_rate(each, latest) for each in records)
        best = self.best_records.get(subject)
        if not best and whole[1] < LEAST_EARLIER_RUNS:
            return None
        at_best = wilson(*best).low if best and best[0] else 0.0
        return lambda latest: max(earlier_rate(whole, latest), at_best)

    @property
    def nbytes(self) -> int:
        return sum(400 + 19 * len(each.results) for each in (*self.paths.values(), *self.steps.values()))

    def dump(self) -> dict[str, Any]:
        return {
            "path_series": [[path, *series.dump()] for path, series in self.paths.items()],
            "step_series": [[step, *series.dump()] for step, series in self.steps.items()],
            "failed_after": {step: list(failures) for step, failures in self.failed_after.items()},
        }

    @classmethod
    def load(cls, counts: Counts, state: dict[str, Any] | None) -> "LatestResults":
        self = cls(counts)
        if state is not None:
            self.paths = {path_of(path): Series(*columns) for path, *columns in state["path_series"]}
            self.steps = {step: Series(*columns) for step, *columns in state["step_series"]}
            self.failed_after = {
                step: list(map(tuple, failures)) for step, failures in state["failed_after"].items()
            }
        return self


def _series(table: dict[Any, Series], key: object, limit: int) -> Series:
    series = table.get(key)
    if series is None:
        make_room(table, limit, lambda series: len(series.results))
        series = table[key] = Series()
    return series
