"""The K-factor: each path's share of the latest runs, and the boost that it earns."""

from array import array
from bisect import bisect_left, bisect_right
from typing import Any

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.intervals import wilson
from trodden_learners.core.learner import Answer
from trodden_learners.core.run import Floats, Path
from trodden_learners.core.tallies import count

DEFAULT_WINDOW = 1000
MAX_WINDOW = 10_000
# More than any window is kept, so that widening it or retracting a run needs no reading of the log.
KEPT = 12_000
RUNS_BEFORE_BANDS = 30
SLUMP_RUNS = 30
# The test is repeated after every run, so it is stricter than the usual 95%.
SLUMP_Z = 3.0
# A path whose chance is under this part of the favourite's is probably not the best.
CONTENDER_RATIO = 0.5


class TrafficWindow:
    """The latest whole runs, in order of time and then of arrival."""

    def __init__(self, window: int = DEFAULT_WINDOW) -> None:
        self.window = window
        self.times = array("d")
        self.arrivals = array("q")
        self.successes = array("b")
        self.paths: list[Path] = []
        self.counts: dict[Path, int] = {}

    def __len__(self) -> int:
        return min(len(self.paths), self.window)

    def add(self, at: float, arrival: int, path: Path, success: bool) -> None:
        position = self._position(at, arrival)
        self.times.insert(position, at)
        self.arrivals.insert(position, arrival)
        self.successes.insert(position, success)
        self.paths.insert(position, path)
        first = len(self.paths) - self.window
        if position >= first:
            count(self.counts, path, 1)
            if first > 0:
                count(self.counts, self.paths[first - 1], -1)
        if len(self.paths) >= KEPT + 1000:
            self._delete(slice(0, 1000))

    def remove(self, at: float, arrival: int) -> None:
        position = self._position(at, arrival)
        if position < len(self.paths) and self.arrivals[position] == arrival:
            self._delete(slice(position, position + 1))
            self.resize(self.window)

    def resize(self, window: int) -> None:
        self.window = window
        self.counts = {}
        for path in self.paths[-window:]:
            count(self.counts, path, 1)

    def _position(self, at: float, arrival: int) -> int:
        return bisect_left(self.arrivals, arrival, bisect_left(self.times, at), bisect_right(self.times, at))

    def _delete(self, part: slice) -> None:
        del self.times[part], self.arrivals[part], self.successes[part], self.paths[part]

    def k(self, path: Path) -> float:
        return self.counts.get(path, 0) / len(self) if self.paths else 0.0

    @property
    def leader(self) -> Path | None:
        """The path with the highest K."""
        return max(zip(self.counts.values(), self.counts, strict=True))[1] if self.counts else None

    @property
    def full_since(self) -> float | None:
        """The time of the window's oldest run, once the window is full."""
        return self.times[-self.window] if len(self.paths) >= self.window else None

    def latest(self, path: Path, reach: int, most: int = SLUMP_RUNS) -> tuple[int, int]:
        """Successes and runs in the path's latest few runs, among the task's last `reach`."""
        successes = runs = 0
        for position in range(len(self.paths) - 1, max(len(self.paths) - reach, 0) - 1, -1):
            if self.paths[position] == path:
                runs += 1
                successes += self.successes[position]
                if runs == most:
                    break
        return successes, runs

    def dump(self) -> dict[str, Any]:
        numbers = {path: number for number, path in enumerate(dict.fromkeys(self.paths))}
        columns = [self.times.tolist(), self.arrivals.tolist(), self.successes.tolist()]
        order = [numbers[path] for path in self.paths]
        return {"window": self.window, "paths": list(numbers), "order": order, "columns": columns}

    @classmethod
    def load(cls, state: dict[str, Any]) -> "TrafficWindow":
        self = cls()
        times, arrivals, successes = state["columns"]
        self.times, self.arrivals = array("d", times), array("q", arrivals)
        self.successes = array("b", successes)
        paths = [tuple(path) for path in state["paths"]]
        self.paths = [paths[number] for number in state["order"]]
        self.resize(state["window"])
        return self


def clearly_worse(latest: tuple[float, float], earlier: tuple[float, float]) -> bool:
    """Compares two records of (successes, runs)."""
    return latest[1] > 0 and earlier[1] > 0 and wilson(*latest, z=SLUMP_Z).high < wilson(*earlier).low


def slumping_leader(habit: TrafficWindow, evidence: Evidence) -> Path | None:
    """The path with most of the traffic, if its latest runs are clearly worse than its earlier ones."""
    leader = habit.leader
    if leader is None or habit.k(leader) < 0.5:
        return None
    successes, runs = habit.latest(leader, reach=4 * SLUMP_RUNS)
    record = evidence.record(leader)
    return (
        leader
        if clearly_worse((successes, runs), (record.successes - successes, record.runs - runs))
        else None
    )


def band(k: float, task_runs: int) -> str:
    if task_runs < RUNS_BEFORE_BANDS or k < 0.5:
        return "exploring"
    return "settled" if k >= 0.99 else "preferred" if k >= 0.85 else "leaning"


def boosted(answer: Answer, habit: TrafficWindow, weight: float, slumping: Path | None = None) -> Floats:
    """base × (1 + K × weight), normalised, but no boost for a path that is probably not the best."""
    base = answer.chances
    if not weight or not habit.counts:
        return base
    chances, paths, total = base.copy(), answer.menu.paths, 1.0
    for position in (base >= CONTENDER_RATIO * base.item(base.argmax())).nonzero()[0].tolist():
        if paths[position] != slumping:
            boost = base.item(position) * habit.k(paths[position]) * weight
            chances[position] += boost
            total += boost
    chances /= total
    return chances
