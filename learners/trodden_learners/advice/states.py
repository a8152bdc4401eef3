"""The state of a run after each of its steps, as features. Runs that differ can so be alike."""

import math
import re
from collections import Counter
from collections.abc import Container, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from trodden_learners.advice.history import Step
from trodden_learners.core.run import EDGE, Floats

# Its sort, then what it is about: ("last", "test", "failed").
Feature = tuple[str, ...]

# A state tells of so many different steps, the latest.
REMEMBERED = 24
OPEN_ERRORS, ERROR_WORDS = 3, 8
_PARTICULARS = re.compile(r"""(?<!\w)(['"`]).*?\1|<\w+>|\d+""")


class Request(NamedTuple):
    """What is true of a whole run."""

    features: dict[Feature, float]
    # The context's values that are also paired with how the run is going.
    paired: list[Feature]


class States(NamedTuple):
    features: list[Feature]
    # A row for each state, and a column for each feature.
    values: Floats

    def rows(self, rows: slice) -> "States":
        return States(self.features, self.values[rows])

    def only(self, sorts: Container[str]) -> "States":
        """The features of these sorts that some state has."""
        present = np.flatnonzero(self.values.any(0)).tolist()
        kept = [at for at in present if self.features[at][0] in sorts]
        return States([self.features[at] for at in kept], self.values.take(kept, 1))


def states_of(steps: Sequence[Step], request: Request, first: int = 0) -> States:
    """After `first` steps, and after each later one."""
    progress, columns = _Progress(), {feature: at for at, feature in enumerate(request.features)}
    rows: list[int] = []
    places: list[int] = []
    cells: list[float] = []
    for count in range(len(steps) + 1):
        if count:
            progress.add(steps[count - 1])
        if count >= first:
            state = progress.state(request.paired)
            rows += [count - first] * len(state)
            places += [columns.setdefault(feature, len(columns)) for feature in state]
            cells += state.values()
    values = np.zeros((len(steps) + 1 - first, len(columns)))
    values[:, : len(request.features)] = list(request.features.values())
    values[rows, places] = cells
    return States(list(columns), values)


class _Progress:
    def __init__(self) -> None:
        self.steps = self.failures = self.streak = self.repeats = 0
        # The name and result of the last three steps, the latest first.
        self.latest: tuple[str, ...] = (EDGE,) * 6
        # By step, the latest last: how its last call went, and the error if that failed with one.
        self.results: dict[str, str] = {}
        self.errors: dict[str, str] = {}
        self.calls, self.failed = Counter[str](), Counter[str]()
        self.worked = EDGE

    def add(self, step: Step) -> None:
        result = "failed" if step.failed else "worked"
        self.steps += 1
        self.calls[step.name] += 1
        self.repeats = self.repeats + 1 if step.name == self.latest[0] else 0
        self.streak = self.streak + 1 if step.failed else 0
        self.latest = (step.name, result, *self.latest[:4])
        self.results.pop(step.name, None)
        self.results[step.name] = result
        if len(self.results) > REMEMBERED:
            del self.results[next(iter(self.results))]
        self.errors.pop(step.name, None)
        if step.failed:
            self.failures += 1
            self.failed[step.name] += 1
            if step.error:
                self.errors[step.name] = step.error
        else:
            self.worked = step.name

    def state(self, paired: Sequence[Feature]) -> dict[Feature, float]:
        last, length = self.latest[:2], math.log1p(self.steps)
        flags: list[Feature] = [
            ("always",),
            ("steps", _rounded(self.steps)),
            ("failures", _rounded(self.failures)),
            ("streak", _rounded(self.streak)),
            ("repeats", _rounded(self.repeats)),
            ("last step", last[0]),
            ("last", *last),
            ("last two", *self.latest[:4]),
            ("last three", *self.latest),
            ("last worked", self.worked),
            ("last, how often", *last, _rounded(self.calls[last[0]])),
        ]
        flags += [("result", *each) for each in self.results.items()]
        flags += [("context and last", *value, *last) for value in paired]
        flags += [("context and steps", *value, _rounded(self.steps)) for value in paired]
        for error in islice(reversed(self.errors.values()), OPEN_ERRORS):
            flags += [("error", _kind(error)), ("error and last", _kind(error), *last)]
        if last[0] in self.errors:
            flags.append(("exact error", self.errors[last[0]]))
        state = dict.fromkeys(flags, 1.0)
        state["trend", "steps"] = length
        state["trend", "failures"] = math.log1p(self.failures)
        state["trend", "streak"] = math.log1p(self.streak)
        state["trend", "repeats"] = math.log1p(self.repeats)
        state["loops", "calls"] = math.log1p(self.steps - len(self.calls))
        state["loops", "most"] = math.log(max(self.calls.values(), default=1))
        for value in paired:
            state["context and trend", *value] = length
        for name in self.results:
            if (calls := self.calls[name]) > 1:
                state["calls", name] = math.log(calls)
            if failed := self.failed.get(name):
                state["failures of", name] = math.log1p(failed)
        return state


@lru_cache(maxsize=1024)
def _rounded(count: int) -> str:
    """Exact while small, then in steps of about 40%."""
    return str(count if count < 6 else int(2 * math.log2(count)) + 1)


@lru_cache(maxsize=1024)
def _kind(error: str) -> str:
    """Coarser than a signature, which keeps the names that an error quotes."""
    return " ".join(_PARTICULARS.sub("", error).split()[:ERROR_WORDS])
