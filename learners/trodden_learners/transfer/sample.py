"""The runs of a task by which its neighbours are judged."""

from bisect import insort
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from trodden_learners.core.run import Context, Floats, Path, Run

# The latest of each path, since the favourite's runs alone cannot show who is right about the others.
RUNS_PER_PATH, MOST_PATHS, MOST_RUNS = 40, 64, 256
# Before any run, a task is expected to earn this. The two weights are in runs.
USUAL_REWARD, USUAL_WEIGHT, TASK_WEIGHT = 0.7, 2.0, 4.0


class Trial(NamedTuple):
    number: int
    path: Path
    reward: float
    success: bool
    at: float
    context: Context
    user: str | None

    @property
    def size(self) -> int:
        """A run with a very large context takes the room of several."""
        return 1 + sum(len(value) for value in self.context.values() if isinstance(value, str)) // 8192


class Table(NamedTuple):
    trials: list[Trial]
    # The log-odds that the earlier trials alone gave to each.
    alone: Floats
    rewards: Floats


class Sample:
    def __init__(self, runs: Iterable[tuple[int, Run]] = ()) -> None:
        # The path run last comes last.
        self.by_path: dict[Path, list[Trial]] = {}
        self.changes = self.size = 0
        self._table: Table | None = None
        for number, run in runs:
            self.add(number, run)

    def add(self, number: int, run: Run) -> None:
        """`number` is the run's place in the task's history."""
        if run.is_fresh:
            self._keep(Trial(number, run.path, run.reward, run.success, run.at, run.context, run.user))

    def _keep(self, trial: Trial) -> None:
        self.changes, self._table = self.changes + 1, None
        trials = self.by_path[trial.path] = self.by_path.pop(trial.path, [])
        insort(trials, trial)
        self.size += trial.size
        if len(self.by_path) > MOST_PATHS:
            self.size -= sum(each.size for each in self.by_path.pop(next(iter(self.by_path))))
        while len(trials) > RUNS_PER_PATH or self.size > MOST_RUNS:
            self._remove(max(self.by_path.values(), key=len)[0])

    def _remove(self, trial: Trial) -> None:
        self.by_path[trial.path].remove(trial)
        self.size -= trial.size
        if not self.by_path[trial.path]:
            del self.by_path[trial.path]

    def replace(self, number: int, run: Run | None) -> None:
        """Puts a corrected run in the place of the first report; None removes it."""
        self.changes, self._table = self.changes + 1, None
        for trial in [each for trials in self.by_path.values() for each in trials if each.number == number]:
            self._remove(trial)
        if run is not None:
            self.add(number, run)

    def dump(self) -> list[Any]:
        return [tuple(trial) for trials in self.by_path.values() for trial in trials]

    @classmethod
    def load(cls, rows: list[Any]) -> "Sample":
        self = cls()
        for number, path, *rest in rows:
            self._keep(Trial(number, tuple(path), *rest))
        return self

    @property
    def table(self) -> Table:
        if self._table is None:
            trials = sorted(trial for trials in self.by_path.values() for trial in trials)
            earned = USUAL_REWARD * USUAL_WEIGHT
            records = {path: [0.0, 0.0] for path in self.by_path}
            expected = []
            for runs, trial in enumerate(trials):
                record, level = records[trial.path], earned / (runs + USUAL_WEIGHT)
                expected.append((record[0] + TASK_WEIGHT * level) / (record[1] + TASK_WEIGHT))
                earned += trial.reward
                record[0] += trial.reward
                record[1] += 1
            chances = np.array(expected)
            rewards = np.array([trial.reward for trial in trials])
            self._table = Table(trials, log_odds(chances), rewards)
        return self._table


def log_odds(chances: Floats) -> Floats:
    """Held short of certainty, so that one surprise cannot outweigh a long record."""
    held = np.clip(chances, 0.02, 0.98)
    return np.log(held / (1 - held))
