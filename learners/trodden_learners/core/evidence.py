"""What a task's whole history says, and what its paths are charged."""

from collections.abc import Sequence
from typing import Any, Self, TypeVar

import numpy as np

from trodden_learners.core.counts import MAX_PATHS, Counts, row_of
from trodden_learners.core.run import Floats, Path, Run, path_of
from trodden_learners.core.tallies import RunTally, Spend, make_room, pooled

Key = TypeVar("Key")


class Evidence(Counts):
    """Gathered once and read by every learner. Its own counts are of first attempts."""

    def __init__(self) -> None:
        super().__init__()
        # Later attempts meet harder jobs, so they are counted apart.
        self.later = Counts()
        # Later attempts again: by how many had failed before, and by (a path that had failed, their own).
        self.by_attempt: dict[int, RunTally] = {}
        self.after: dict[tuple[Path, Path], RunTally] = {}
        self.cost_weight = 0.0
        self.latency_weight = 0.0

    def add(self, run: Run, sign: int = 1) -> None:
        if not run.tried:
            super().add(run, sign)
            return
        self.mention(run.path, sign)
        self._add_time(run.at, sign)
        self.later.add(run, sign)
        _count(self.by_attempt, len(run.tried), run, sign)
        for failed in dict.fromkeys(attempt.path for attempt in run.tried):
            _count(self.after, (failed, run.path), run, sign)

    def runs_of(self, path: Path) -> int:
        """First attempts and later ones."""
        return int(self.record(path).runs + self.later.record(path).runs)

    def set_weights(self, cost: float, latency: float) -> None:
        self.cost_weight, self.latency_weight = cost, latency
        self.version += 1

    @property
    def charges(self) -> bool:
        return bool(self.cost_weight or self.latency_weight)

    def penalty(self, path: Path, done: int = 0) -> float:
        """What the path's cost and latency take from its value."""
        penalty = 0.0
        if self.cost_weight:
            penalty += self.cost_weight * self._expected("cost", path, done)
        if self.latency_weight:
            penalty += self.latency_weight * self._expected("seconds", path, done)
        return penalty

    def expected_cost(self, path: Path, done: int = 0) -> float:
        return self._expected("cost", path, done)

    def penalties(self, paths: Sequence[Path], done: int = 0) -> Floats:
        if not self.charges:
            return np.zeros(len(paths))
        return np.array([self.penalty(path, done) for path in paths])

    def step_penalty(self, step: str) -> float:
        """A step's own part of the penalty, as far as it was reported. It guides searches."""
        tally = self._step_spend(step)
        return self.cost_weight * (tally.cost or 0.0) + self.latency_weight * (tally.seconds or 0.0)

    def _step_spend(self, step: str) -> Spend:
        return pooled(self.steps.get(step), self.later.steps.get(step))

    def _path_spend(self, path: Path, done: int) -> Spend:
        first, later = self.paths.get(path), self.later.paths.get(path)
        if done:
            return pooled(first and first.rests.get(done), later and later.rests.get(done))
        return pooled(first, later)

    def _expected(self, measure: str, path: Path, done: int) -> float:
        """Unknown is not free: the path's mean, else the sum over its steps, else the task's mean."""
        own: float | None = getattr(self._path_spend(path, done), measure)
        if own is not None:
            return own
        parts: list[float | None] = [getattr(self._step_spend(step), measure) for step in path[done:]]
        if parts and None not in parts:
            return sum(part or 0.0 for part in parts)
        whole: float | None = getattr(self._path_spend(path, 0), measure)
        if whole is None:
            whole = getattr(self.total, measure) or 0.0
        return whole * (len(path) - done) / len(path) if done else whole

    def dump(self) -> dict[str, Any]:
        return super().dump() | {
            "weights": [self.cost_weight, self.latency_weight],
            "later": self.later.dump(),
            "by_attempt": [[number, row_of(tally)] for number, tally in self.by_attempt.items()],
            "after": [[*pair, row_of(tally)] for pair, tally in self.after.items()],
        }

    @classmethod
    def load(cls, state: dict[str, Any]) -> Self:
        self = super().load(state)
        self.cost_weight, self.latency_weight = state["weights"]
        if "later" in state:
            self.later = Counts.load(state["later"])
            self.by_attempt = {number: RunTally(*row) for number, row in state["by_attempt"]}
            self.after = {(path_of(a), path_of(b)): RunTally(*row) for a, b, row in state["after"]}
        return self


def _count(table: dict[Key, RunTally], key: Key, run: Run, sign: int) -> None:
    if key not in table:
        make_room(table, MAX_PATHS, lambda tally: tally.runs)
    tally = table.setdefault(key, RunTally())
    tally.add(run, sign)
    if tally.runs <= 0:
        del table[key]
