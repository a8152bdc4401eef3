"""Sums over runs by path, step, transition and user."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from trodden_learners.core.run import EDGE, Floats, Path, Run, path_of
from trodden_learners.core.tallies import PathTally, RunTally, Spend, StepTally, count, make_room

MAX_PATHS = 20_000
MAX_STEPS = 10_000
MAX_TRANSITIONS = 50_000
MAX_USER_PATHS = 50_000
TIMES_AT_EACH_END = 500


class Record(NamedTuple):
    runs: float
    successes: float
    reward: float


class Counts:
    def __init__(self) -> None:
        # Whole runs of any path.
        self.total = RunTally()
        self.paths: dict[Path, PathTally] = {}
        self.steps: dict[str, StepTally] = {}
        # Keyed by (the step before or EDGE, the step).
        self.transitions: dict[tuple[str, str], StepTally] = {}
        # (user, path) → [runs, reward], over whole runs.
        self.user_paths: dict[tuple[str, Path], list[float]] = {}
        # The earliest and the latest times of runs, in order, so that a retraction can take them back.
        self.times = array("d")
        # These rise with every change, and with every change to the set of paths seen.
        self.version = 0
        self.paths_version = 0

    @property
    def first_at(self) -> float | None:
        return self.times[0] if self.times else None

    @property
    def last_at(self) -> float | None:
        return self.times[-1] if self.times else None

    def add(self, run: Run, sign: int = 1) -> None:
        """Count a run, or with a sign of −1 take it back."""
        self._add_time(run.at, sign)
        if not run.done:
            self.total.add(run, sign)
            if run.user is not None:
                self._add_user(run.user, run, sign)
        failed_at = run.failed_at
        self._add_steps(run, failed_at, sign)
        tally = self.mention(run.path, sign)
        if tally is None:
            return
        if run.done:
            tally.rests.setdefault(run.done, RunTally()).add(run, sign)
            return
        tally.add(run, sign)
        tally.latencies.add(run.seconds, sign)
        if failed_at is not None:
            count(tally.stops, failed_at, sign)
        if not run.path:
            # The empty path is on offer only while it has a success.
            self.paths_version += 1

    def mention(self, path: Path, sign: int = 1) -> PathTally | None:
        """Note that a path was seen, without learning anything of it."""
        self.version += 1
        tally = self.paths.get(path)
        if tally is None:
            if sign < 0:
                return None
            make_room(self.paths, MAX_PATHS, lambda tally: tally.mentions)
            tally = self.paths[path] = PathTally()
            self.paths_version += 1
        tally.mentions += sign
        if tally.mentions <= 0:
            del self.paths[path]
            self.paths_version += 1
            return None
        return tally

    def _add_time(self, at: float, sign: int) -> None:
        times = self.times
        position = bisect_right(times, at)
        if sign > 0:
            times.insert(position, at)
            if len(times) > 3 * TIMES_AT_EACH_END:
                del times[TIMES_AT_EACH_END:-TIMES_AT_EACH_END]
        elif position and times[position - 1] == at:
            del times[position - 1]

    def _add_user(self, user: str, run: Run, sign: int) -> None:
        key = (user, run.path)
        cell = self.user_paths.get(key)
        if cell is None:
            make_room(self.user_paths, MAX_USER_PATHS, lambda cell: cell[0])
            cell = self.user_paths[key] = [0.0, 0.0]
        cell[0] += sign
        cell[1] += sign * run.reward
        if cell[0] <= 0:
            del self.user_paths[key]

    def _add_steps(self, run: Run, failed_at: int | None, sign: int) -> None:
        path, verdicts = run.path, run.verdicts
        unexplained = not run.success and failed_at is None
        suspects = len(path) - run.done
        for position in range(run.done, len(path)):
            verdict = verdicts[position]
            if verdict is None and not unexplained:
                continue
            step = path[position]
            transition = (path[position - 1] if position else EDGE, step)
            own = _step_tally(self.steps, step, MAX_STEPS)
            paired = _step_tally(self.transitions, transition, MAX_TRANSITIONS)
            for tally in (own, paired):
                if verdict is not None:
                    tally.runs += sign
                    if not verdict:
                        tally.failures += sign
                        tally.fatal += sign * (position == failed_at)
                if unexplained:
                    # One suspect ended the run, and on average half of the others came before it.
                    tally.unexplained += sign
                    tally.blame += sign / suspects
                    if verdict is None:
                        tally.credit += sign * (suspects - 1) / (2 * suspects)
            if verdict is not None and position < len(run.details):
                cost, seconds, error = run.details[position]
                own.spend(cost, seconds, sign)
                own.latencies.add(seconds, sign)
                if error and not verdict:
                    own.note_error(error, sign)
            if sign < 0:
                if own.runs <= 0 and own.unexplained <= 0:
                    self.steps.pop(step, None)
                if paired.runs <= 0 and paired.unexplained <= 0:
                    self.transitions.pop(transition, None)

    def record(self, path: Path, done: int = 0) -> Record:
        """How a path has done; with `done`, in the runs that got that far or began there."""
        tally = self.paths.get(path)
        if tally is None:
            return Record(0, 0, 0.0)
        runs, successes, reward = tally.runs, tally.successes, tally.reward
        if done:
            runs -= sum(stops for position, stops in tally.stops.items() if position < done)
            if rest := tally.rests.get(done):
                runs, successes, reward = runs + rest.runs, successes + rest.successes, reward + rest.reward
        runs = max(runs, 0)
        return Record(runs, min(max(successes, 0), runs), min(max(reward, 0.0), runs))

    def records(self, paths: Sequence[Path], done: int = 0) -> tuple[Floats, Floats]:
        """Runs and summed reward for each path."""
        if done:
            runs, _, rewards = np.array([self.record(path, done) for path in paths], float).reshape(-1, 3).T
            return runs, rewards
        tallies = list(map(self.paths.get, paths))
        runs = np.maximum([tally.runs if tally else 0 for tally in tallies], 0.0)
        return runs, np.clip([tally.reward if tally else 0.0 for tally in tallies], 0, runs)

    @property
    def timed(self) -> list[PathTally | StepTally]:
        """The tallies that keep latencies."""
        return [*self.paths.values(), *self.steps.values()]

    def refill_latencies(self, runs: Iterable[Run]) -> None:
        """For counts that were saved without latencies, from those of their runs that are still at hand."""
        replayed = Counts()
        for run in runs:
            replayed.add(run)
        for path in self.paths.keys() & replayed.paths.keys():
            self.paths[path].latencies = replayed.paths[path].latencies
        for step in self.steps.keys() & replayed.steps.keys():
            self.steps[step].latencies = replayed.steps[step].latencies

    def dump(self) -> dict[str, Any]:
        """Plain JSON values that `load` reads back."""
        return {
            "total": row_of(self.total),
            "paths": [
                [path, row_of(tally)[:-2], list(tally.stops.items()), _rest_rows(tally)]
                for path, tally in self.paths.items()
            ],
            "steps": [[step, row_of(tally)] for step, tally in self.steps.items()],
            "transitions": [[pair, row_of(tally)] for pair, tally in self.transitions.items()],
            "user_paths": [[user, path, *cell] for (user, path), cell in self.user_paths.items()],
            "marks": [self.first_at, self.last_at, self.version, self.paths_version],
            "times": self.times.tolist(),
            "latencies": [sorted(tally.latencies.items()) for tally in self.timed],
        }

    @classmethod
    def load(cls, state: dict[str, Any]) -> Self:
        self = cls()
        self.total = RunTally(*state["total"])
        for path, row, stops, rests in state["paths"]:
            tally = self.paths[path_of(path)] = PathTally(*row)
            tally.stops = dict(stops)
            tally.rests = {done: RunTally(*rest) for done, rest in rests}
        self.steps = {step: StepTally(*row) for step, row in state["steps"]}
        self.transitions = {(before, step): StepTally(*row) for (before, step), row in state["transitions"]}
        self.user_paths = {(user, path_of(path)): cell for user, path, *cell in state["user_paths"]}
        *ends, self.version, self.paths_version = state["marks"]
        self.times = array("d", state.get("times", [at for at in ends if at is not None]))
        for timed, bins in zip(self.timed, state.get("latencies", ()), strict=False):
            timed.latencies.update(bins)
        return self


def _step_tally(table: dict[Any, StepTally], key: object, limit: int) -> StepTally:
    tally = table.get(key)
    if tally is None:
        make_room(table, limit, lambda tally: tally.runs + tally.unexplained)
        tally = table[key] = StepTally()
    return tally


def row_of(tally: Spend) -> list[Any]:
    values = (getattr(tally, name) for name in tally.__match_args__)
    return [dict(value) if isinstance(value, dict) else value for value in values]


def _rest_rows(tally: PathTally) -> list[Any]:
    return [[done, row_of(rest)] for done, rest in tally.rests.items()]
