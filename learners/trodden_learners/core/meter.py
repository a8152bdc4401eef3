"""What paths have cost, or how long they have taken, of late; and how that depends on the request."""

import math
from typing import Any, Self

import numpy as np

from trodden_learners.core.run import Context, Floats, Path, path_of

LATEST, MAX_PATHS = 100, 256
MAX_COLUMNS, MAX_VALUES, MAX_TEXT = 48, 6, 50
# Of each column's effect on the log of an amount, and of what the columns leave unexplained.
NUMBER_VARIANCE, CATEGORY_VARIANCE, NOISE = 1.0, 0.3, 0.5
# Means and effects follow about so many runs.
MEMORY = 1000
MAX_LOG_SIZE = 7.0


class Meter:
    """An amount is its path's own level runs the request's size, which is log-linear in the context.

    So a path that is given only the long prompts does not look dear.
    """

    def __init__(self) -> None:
        # Each path's latest runs as (time, amount), and their amounts for a request of the usual size.
        self.latest: dict[Path, tuple[list[tuple[float, float]], list[float]]] = {}
        # A number has a column by its key, and a category by its key and value. Column 0 is a constant.
        self.columns: dict[tuple[str, ...], int] = {}
        self.centres, self.effects, self.covariance = np.zeros(1), np.zeros(1), np.ones((1, 1))
        self.is_category = np.zeros(1, bool)
        self.usual_size, self.runs = 1.0, 0

    def mean(self, path: Path) -> float | None:
        """For a request of the usual size."""
        amounts = self.latest[path][1] if path in self.latest else None
        return sum(amounts) / len(amounts) if amounts else None

    def share_over(self, path: Path, amount: float) -> float | None:
        """Of the path's latest runs, had their requests been of the usual size."""
        amounts = self.latest[path][1] if path in self.latest else None
        return sum(each > amount for each in amounts) / len(amounts) if amounts else None

    def size(self, context: Context) -> float:
        """As a multiple of the usual."""
        return self._size(self._row(context)) / self.usual_size if context and self.columns else 1.0

    def _size(self, row: Floats) -> float:
        return math.exp(max(min(float(self.effects.dot(row)), MAX_LOG_SIZE), -MAX_LOG_SIZE))

    def _row(self, context: Context) -> Floats:
        """A number counts by its log, so that twice the length may cost twice as much."""
        row = np.where(self.is_category, -self.centres, 0.0)
        for key, value in context.items():
            if isinstance(value, (str, bool)):
                if at := self.columns.get((key, str(value))):
                    row[at] += 1.0
            elif at := self.columns.get((key,)):
                row[at] = math.asinh(value) - self.centres.item(at)
        return row

    def add(self, path: Path, at: float, context: Context, amount: float) -> None:
        self.runs += 1
        self._admit(context)
        row, pace = self._row(context), 1 / min(self.runs, MEMORY)
        runs, amounts = self.latest[path] = self.latest.pop(path, ([], []))
        if self.columns and amount > 0 and (level := sum(amounts)) > 0:
            self._regress(row, math.log(amount) - math.log(level) + math.log(len(amounts)))
        size = self._size(row)
        self.centres += pace * row
        self.usual_size += pace * (size - self.usual_size)
        runs.append((at, amount))
        amounts.append(amount * self.usual_size / size)
        del runs[:-LATEST], amounts[:-LATEST]
        if len(self.latest) > MAX_PATHS:
            del self.latest[next(iter(self.latest))]

    def remove(self, path: Path, at: float, amount: float) -> None:
        """What the run taught of sizes stays, and fades."""
        runs, amounts = self.latest.get(path, ([], []))
        if (at, amount) in runs:
            position = runs.index((at, amount))
            del amounts[position], runs[position]

    def _regress(self, row: Floats, target: float) -> None:
        """Recursive least squares. The constant takes up the gap between a mean's log and the mean log."""
        gain = self.covariance.dot(row) + self.covariance[0]
        variance = float(gain.dot(row)) + gain.item(0) + NOISE
        self.effects += gain * ((target - self.effects.dot(row) - self.effects[0]) / variance)
        self.covariance -= np.outer(gain, gain / variance)
        self.covariance.flat[:: len(row) + 1] += NOISE / MEMORY**2

    def _admit(self, context: Context) -> None:
        for key, value in context.items() if len(self.columns) < MAX_COLUMNS else ():
            is_category = isinstance(value, (str, bool))
            column = (key, str(value)) if is_category else (key,)
            if column in self.columns or len(self.columns) >= MAX_COLUMNS:
                continue
            if is_category and (
                len(str(value)) > MAX_TEXT or sum(k[0] == key for k in self.columns) >= MAX_VALUES
            ):
                continue
            self.columns[column] = len(self.effects)
            self.centres = np.append(self.centres, 0.0 if is_category else math.asinh(float(value)))
            self.is_category = np.append(self.is_category, is_category)
            self.effects, self.covariance = np.append(self.effects, 0.0), np.pad(self.covariance, (0, 1))
            self.covariance[-1, -1] = CATEGORY_VARIANCE if is_category else NUMBER_VARIANCE

    def dump(self) -> dict[str, Any]:
        return {
            "latest": [[path, list(runs), list(amounts)] for path, (runs, amounts) in self.latest.items()],
            "columns": list(self.columns),
            "arrays": [array.tolist() for array in (self.centres, self.effects, self.covariance)],
            "marks": [self.usual_size, self.runs],
        }

    @classmethod
    def load(cls, state: dict[str, Any]) -> Self:
        self = cls()
        self.latest = {
            path_of(path): (list(map(tuple, runs)), amounts) for path, runs, amounts in state["latest"]
        }
        self.columns = {tuple(column): at for at, column in enumerate(state["columns"], 1)}
        self.centres, self.effects, self.covariance = map(np.array, state["arrays"])
        self.is_category = np.array([False, *(len(column) == 2 for column in self.columns)])
        self.usual_size, self.runs = state["marks"]
        return self
