"""A task's lock as memory holds it, and what its runs say about locking."""

import math
from dataclasses import dataclass
from typing import Any

from trodden.domain.fields import Json
from trodden.domain.times import seconds_of
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.intervals import wilson
from trodden_learners.core.run import Path, Run
from trodden_learners.core.traffic import SLUMP_RUNS, TrafficWindow

# A steep fall shows in the latest few runs; a slight one needs more.
SLUMP_LENGTHS = (10, SLUMP_RUNS, 200)
# The test is repeated after every run, so it is far stricter than the usual 5%.
FLUKE = 0.0002
REACH = 4000


@dataclass(frozen=True)
class Lock:
    path: Path
    k: float
    expires_at: float | None
    # As stored and shown: path, k, reason, expires_at, actor, at.
    stored: Json

    @classmethod
    def of(cls, stored: Json) -> "Lock":
        expires_at = stored["expires_at"] and seconds_of(stored["expires_at"])
        return cls(tuple(stored["path"]), stored["k"], expires_at, stored)

    @property
    def mode(self) -> str:
        return "locked" if self.k == 1 else "pinned"

    def holds(self, now: float) -> bool:
        return self.expires_at is None or now < self.expires_at


class LockWatch:
    def __init__(self) -> None:
        self._lock: Lock | None = None
        self.changed_at = 0.0
        # Runs in a row that were reported live, and chosen under no lock or pin.
        self.free_runs = 0
        # The locked path's best record so far. A long slump would wear down its plain average.
        self._best: tuple[float, float] = (0, 0)

    def lock(self, now: float) -> Lock | None:
        """Expiry goes by the clock, so it needs neither the database nor another worker."""
        return self._lock if self._lock is not None and self._lock.holds(now) else None

    def change(self, stored: Json | None, at: float, evidence: Evidence) -> None:
        before, self._lock = self._lock, None if stored is None else Lock.of(stored)
        self.changed_at, self.free_runs = at, 0
        if self._lock is not None:
            if before is None or before.path != self._lock.path:
                self._best = (0, 0)
            self._raise_best(self._lock.path, evidence)

    def observe(self, run: Run, outcome: Json, evidence: Evidence) -> None:
        if self._lock is not None:
            if run.path == self._lock.path:
                self._raise_best(run.path, evidence)
        elif outcome.get("mode", "learned") != "learned":
            self.free_runs = 0
        elif "imported" not in outcome:
            self.free_runs += 1

    def note_correction(self, wrong: Run | None, evidence: Evidence, habit: TrafficWindow) -> None:
        """A best record may have rested on a wrong success, so it is found again among the runs kept."""
        if self._lock is None or wrong is None or not wrong.success or wrong.path != self._lock.path:
            return
        runs, successes, _ = evidence.record(wrong.path)
        records = [(successes, runs)]
        for at, path, success in zip(
            habit.times[::-1], habit.paths[::-1], habit.successes[::-1], strict=True
        ):
            if at < self.changed_at:
                break
            if path == wrong.path:
                successes, runs = successes - success, runs - 1
                records.append((successes, runs))
        # From the record at the time of locking on. A few hundred of them are enough to find the best.
        self._best = max(records[:: -1 - len(records) // 200], key=lambda record: wilson(*record).low)

    def _raise_best(self, path: Path, evidence: Evidence) -> None:
        runs, successes, _ = evidence.record(path)
        if wilson(successes, runs).low > wilson(*self._best).low or not self._best[1]:
            self._best = (successes, runs)

    def degraded(self, habit: TrafficWindow) -> bool:
        """Whether the locked path does clearly worse than it did."""
        if self._lock is None:
            return False
        did = wilson(*self._best).low
        successes, runs = habit.latest(self._lock.path, REACH, SLUMP_RUNS)
        if not self._best[0] or successes >= did * runs:
            return False
        records = (habit.latest(self._lock.path, REACH, most) for most in SLUMP_LENGTHS)
        return any(_chance_of_so_few(successes, runs, did) < FLUKE for successes, runs in records)

    def dump(self) -> list[Any]:
        return [self._lock and self._lock.stored, self.changed_at, self.free_runs, self._best]

    @classmethod
    def load(cls, state: list[Any]) -> "LockWatch":
        self = cls()
        stored, self.changed_at, self.free_runs, (successes, runs) = state
        self._lock, self._best = stored and Lock.of(stored), (successes, runs)
        return self


def _chance_of_so_few(successes: int, runs: int, rate: float) -> float:
    # Exact, because a normal approximation takes one failure of a near-perfect path for a slump.
    return sum(math.comb(runs, n) * rate**n * (1 - rate) ** (runs - n) for n in range(successes + 1))
