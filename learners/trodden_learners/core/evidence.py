"""What a task's whole history says, and what its paths are charged."""

from collections.abc import Sequence
from typing import Any, Self, TypeVar

import numpy as np

from trodden_learners.core.counts import MAX_PATHS, Counts, row_of
from trodden_learners.core.meter import Meter
from trodden_learners.core.run import Context, Floats, Path, Run, path_of
from trodden_learners.core.tallies import RunTally, Spend, make_room, pooled, pooled_latencies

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
        self.expected_costs: dict[str, float] = {}
        # They run only while something depends on them: a weight, or a goal.
        self.meters, self.has_goal = {"cost": Meter(), "seconds": Meter()}, False

    def add(self, run: Run, sign: int = 1) -> None:
        if self.charges or self.has_goal:
            self._meter(run, sign)
        if not run.tried:
            super().add(run, sign)
            return
        self.mention(run.path, sign)
        self._add_time(run.at, sign)
        self.later.add(run, sign)
        _count(self.by_attempt, len(run.tried), run, sign)
        for failed in dict.fromkeys(attempt.path for attempt in run.tried):
            _count(self.after, (failed, run.path), run, sign)

    def _meter(self, run: Run, sign: int) -> None:
        for measure, meter in self.meters.items():
            if (amount := getattr(run, measure)) is not None and not run.done:
                if sign > 0:
                    meter.add(run.path, run.at, run.context, amount)
                else:
                    meter.remove(run.path, run.at, amount)

    def runs_of(self, path: Path) -> int:
        """First attempts and later ones."""
        return int(self.record(path).runs + self.later.record(path).runs)

    def set_weights(self, cost: float, latency: float) -> None:
        self.cost_weight, self.latency_weight = cost, latency
        if not (self.charges or self.has_goal):
            self.meters = {measure: Meter() for measure in self.meters}
        self.version += 1

    @property
    def charges(self) -> bool:
        return bool(self.cost_weight or self.latency_weight)

    def weights(self, context: Context | None = None) -> dict[str, float]:
        """For the measures that are charged. A larger request is charged more."""
        weights = zip(self.meters.items(), (self.cost_weight, self.latency_weight), strict=True)
        return {measure: weight * meter.size(context or {}) for (measure, meter), weight in weights if weight}

    def penalty(self, path: Path, done: int = 0) -> float:
        """What the path's cost and latency take from its value."""
        return sum(weight * self.expected(measure, path, done) for measure, weight in self.weights().items())

    def penalties(self, paths: Sequence[Path], done: int = 0, context: Context | None = None) -> Floats:
        penalties = np.zeros(len(paths))
        for measure, weight in self.weights(context).items():
            penalties += weight * np.array([self.expected(measure, path, done) for path in paths])
        return penalties

    def step_penalty(self, step: str) -> float:
        """A step's own part of the penalty, as far as it was reported. It guides searches."""
        tally = self._step_spend(step)
        cost = self.expected_costs.get(step, 0.0) if tally.cost is None else tally.cost
        return self.cost_weight * cost + self.latency_weight * (tally.seconds or 0.0)

    def _step_spend(self, step: str) -> Spend:
        return pooled(self.steps.get(step), self.later.steps.get(step))

    def _path_spend(self, path: Path, done: int) -> Spend:
        first, later = self.paths.get(path), self.later.paths.get(path)
        if done:
            return pooled(first and first.rests.get(done), later and later.rests.get(done))
        return pooled(first, later)

    def expected(self, measure: str, path: Path, done: int = 0) -> float:
        """The "cost" or "seconds" for a request of the usual size. Unknown is not free: the path's mean of
        late, else ever, else the sum over its steps, else the task's mean."""
        own = None if done else self.meters[measure].mean(path)
        if own is None:
            own = getattr(self._path_spend(path, done), measure)
        if own is not None:
            return own
        parts: list[float | None] = [getattr(self._step_spend(step), measure) for step in path[done:]]
        if measure == "cost" and self.is_priced(path[done:]):
            parts = [
                self.expected_costs.get(s, 0.0) if p is None else p
                for s, p in zip(path[done:], parts, strict=True)
            ]
        if parts and None not in parts:
            return sum(part or 0.0 for part in parts)
        whole: float | None = getattr(self._path_spend(path, 0), measure)
        if whole is None:
            whole = getattr(self.total, measure) or 0.0
        return whole * (len(path) - done) / len(path) if done else whole

    def is_priced(self, steps: Path) -> bool:
        """Whether the task has declared a cost for any of them. The others then start as free."""
        return not self.expected_costs.keys().isdisjoint(steps)

    def known_costs(self) -> list[float]:
        """Of the paths run lately; or of the steps as declared, while those are more."""
        meter = self.meters["cost"]
        means = [mean for path in meter.latest if (mean := meter.mean(path)) is not None]
        return max(means, list(self.expected_costs.values()), key=len)

    def share_slower(self, path: Path, done: int, seconds: float) -> float:
        """The chance that the path, or its rest, takes longer on a request of the usual size."""
        whole = self.expected("seconds", path)
        rest = self.expected("seconds", path, done) if done else whole
        bar = seconds * whole / rest if rest else seconds
        if (share := self.meters["seconds"].share_over(path, bar)) is not None:
            return share
        ever = pooled_latencies(counts.paths.get(path) for counts in (self, self.later))
        if ever:
            return sum(runs for micros, runs in ever.items() if micros > bar * 1e6) / ever.runs
        is_known = all(self._step_spend(step).seconds is not None for step in path[done:])
        return float(is_known and rest > seconds)

    def dump(self) -> dict[str, Any]:
        return super().dump() | {
            "weights": [self.cost_weight, self.latency_weight],
            "expected_costs": self.expected_costs,
            "meters": {measure: meter.dump() for measure, meter in self.meters.items()},
            "later": self.later.dump(),
            "by_attempt": [[number, row_of(tally)] for number, tally in self.by_attempt.items()],
            "after": [[*pair, row_of(tally)] for pair, tally in self.after.items()],
        }

    @classmethod
    def load(cls, state: dict[str, Any]) -> Self:
        self = super().load(state)
        self.cost_weight, self.latency_weight = state["weights"]
        if "later" in state:
            self.expected_costs = state["expected_costs"]
            self.meters = {measure: Meter.load(meter) for measure, meter in state["meters"].items()}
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
