"""A task's lock as its state holds it, and what its runs say about locking."""

from typing import Any

from trodden.domain.fields import Json
from trodden.domain.lock import Lock
from trodden_learners.core.intervals import wilson
from trodden_learners.core.run import Path, Run
from trodden_learners.models.track_record import TrackRecord


class LockWatch:
    def __init__(self, record: TrackRecord) -> None:
        self._record = record
        self._lock: Lock | None = None
        self.changed_at = 0.0
        # Runs in a row that were reported live, and chosen under no lock, pin or baseline.
        self.free_runs = 0

    def lock(self, now: float) -> Lock | None:
        """Expiry goes by the clock, so it needs neither the database nor another worker."""
        return self._lock if self._lock is not None and self._lock.holds(now) else None

    @property
    def degraded(self) -> bool:
        return self._lock is not None and self._record.degradation(self._lock.path) is not None

    def change(self, stored: Json | None, at: float) -> None:
        self._lock = lock = None if stored is None else Lock.of(stored)
        self.changed_at, self.free_runs = at, 0
        if lock is None or lock.path not in self._record.first.best_records:
            self._record.first.best_records.clear()
        if lock is not None:
            self._raise_best(lock.path)

    def observe(self, run: Run, outcome: Json) -> None:
        if self._lock is not None:
            if run.path == self._lock.path:
                self._raise_best(run.path)
        elif outcome.get("mode") in ("locked", "pinned"):
            self.free_runs = 0
        elif "imported" not in outcome and outcome.get("mode") != "baseline":
            self.free_runs += 1

    def note_correction(self, wrong: Run | None) -> None:
        """A best record may have rested on a wrong success, so it is found again among the runs kept."""
        if self._lock is None or wrong is None or not wrong.success or wrong.path != self._lock.path:
            return
        runs, successes, _ = self._record.evidence.record(wrong.path)
        records, traffic = [(successes, runs)], self._record.traffic
        for at, path, success in zip(
            traffic.times[::-1], traffic.paths[::-1], traffic.successes[::-1], strict=True
        ):
            if at < self.changed_at:
                break
            if path == wrong.path:
                successes, runs = successes - success, runs - 1
                records.append((successes, runs))
        # From the record at the time of locking on. A few hundred of them are enough to find the best.
        some = records[:: -1 - len(records) // 200]
        self._record.first.best_records[wrong.path] = max(some, key=lambda record: wilson(*record).low)

    def _raise_best(self, path: Path) -> None:
        runs, successes, _ = self._record.evidence.record(path)
        best = self._record.first.best_records.get(path, (0, 0))
        if not best[1] or wilson(successes, runs).low > wilson(*best).low:
            self._record.first.best_records[path] = (successes, runs)

    def dump(self) -> list[Any]:
        best = next(iter(self._record.first.best_records.values()), (0, 0))
        return [self._lock and self._lock.stored, self.changed_at, self.free_runs, best]

    def load(self, dumped: list[Any]) -> None:
        stored, self.changed_at, self.free_runs, (successes, runs) = dumped
        if stored:
            self._lock = Lock.of(stored)
            self._record.first.best_records[self._lock.path] = (successes, runs)
