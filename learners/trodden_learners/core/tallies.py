"""Sums over runs. Adding with a sign of −1 takes a run back, which is how a correction counts at once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from trodden_learners.core.latencies import Latencies
from trodden_learners.core.run import Run

MAX_ERRORS_PER_STEP = 20
# With fewer runs, the 95th percentile is only the slowest.
LEAST_SAMPLE = 20

Key = TypeVar("Key")
Value = TypeVar("Value")


@dataclass(slots=True)
class Spend:
    """Cost and latency, each over the runs that told it."""

    cost_sum: float = 0.0
    cost_runs: int = 0
    seconds_sum: float = 0.0
    seconds_runs: int = 0

    def spend(self, cost: float | None, seconds: float | None, sign: int) -> None:
        if cost is not None:
            self.cost_sum += sign * cost
            self.cost_runs += sign
        if seconds is not None:
            self.seconds_sum += sign * seconds
            self.seconds_runs += sign

    @property
    def cost(self) -> float | None:
        return max(self.cost_sum, 0.0) / self.cost_runs if self.cost_runs > 0 else None

    @property
    def seconds(self) -> float | None:
        return max(self.seconds_sum, 0.0) / self.seconds_runs if self.seconds_runs > 0 else None


@dataclass(slots=True)
class RunTally(Spend):
    runs: int = 0
    successes: int = 0
    reward: float = 0.0
    experts: int = 0

    def add(self, run: Run, sign: int) -> None:
        self.runs += sign
        self.successes += sign * run.success
        self.reward += sign * run.reward
        self.experts += sign * run.expert
        self.spend(run.cost, run.seconds, sign)


@dataclass(slots=True)
class PathTally(RunTally):
    """A path's own counts, which cover whole runs only, and what else is known of it."""

    # Every outcome that names the path, whether or not it teaches.
    mentions: int = 0
    # Failed whole runs, by the position that ended them.
    stops: dict[int, int] = field(default_factory=dict)
    # Runs that began part way, by the number of steps carried over.
    rests: dict[int, RunTally] = field(default_factory=dict)
    latencies: Latencies = field(default_factory=Latencies, kw_only=True)


@dataclass(slots=True)
class StepTally(Spend):
    """For a step, or for a step just after a certain other."""

    runs: int = 0
    failures: int = 0
    # The failures that ended their run.
    fatal: int = 0
    # Failed runs that named no step, and this step's shares of their blame and credit.
    unexplained: int = 0
    blame: float = 0.0
    credit: float = 0.0
    errors: dict[str, int] = field(default_factory=dict)
    latencies: Latencies = field(default_factory=Latencies, kw_only=True)

    def note_error(self, error: str, sign: int) -> None:
        if sign > 0 and error not in self.errors and len(self.errors) >= MAX_ERRORS_PER_STEP:
            del self.errors[min(self.errors, key=self.errors.__getitem__)]
        count(self.errors, error, sign)

    @property
    def passed(self) -> float:
        """How often a run got past this step, counting shares."""
        return max(self.runs - self.fatal + self.credit, 0.0)

    @property
    def stopped(self) -> float:
        """How often a run ended here, counting shares."""
        return max(self.fatal + self.blame, 0.0)


_NO_SPEND = Spend()


def pooled(*tallies: Spend | None) -> Spend:
    """For reading only. An attempt costs about the same wherever it stands in its job."""
    found = [tally for tally in tallies if tally is not None]
    if len(found) < 2:
        return found[0] if found else _NO_SPEND
    return Spend(*(sum(getattr(tally, name) for tally in found) for name in Spend.__match_args__))


def pooled_latencies(tallies: Iterable[PathTally | StepTally | None]) -> Latencies:
    """Empty where they are only a few of the runs that told theirs, as after `Counts.refill_latencies`."""
    found = [tally for tally in tallies if tally is not None]
    merged = Latencies.merged(tally.latencies for tally in found)
    return merged if merged.runs >= min(pooled(*found).seconds_runs, LEAST_SAMPLE) else Latencies()


def count(counts: dict[Key, int], key: Key, sign: int) -> None:
    total = counts.get(key, 0) + sign
    if total > 0:
        counts[key] = total
    else:
        counts.pop(key, None)


def make_room(table: dict[Key, Value], limit: int, weight: Callable[[Value], float]) -> None:
    """At the limit, forget the lightest tenth, oldest first."""
    if len(table) >= limit:
        for key in sorted(table, key=lambda key: weight(table[key]))[: max(limit // 10, 1)]:
            del table[key]
