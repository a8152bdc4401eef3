"""The latest runs with their encoded contexts, for models that are fitted to many runs at once."""

import heapq
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from trodden_learners.core.run import Context, Floats, Ints, Path, Run
from trodden_learners.core.saved import Array, Saved
from trodden_learners.features.encoder import (
    BEND,
    FIRST_FREE,
    MAX_COLUMNS,
    RANK,
    Column,
    PlainEncoder,
    rank_features,
)

MAX_BYTES = 8 * 2**20


class KeptRun(NamedTuple):
    path: Path
    done: int
    reward: float
    user: str | None


class Feature(NamedTuple):
    column: Column
    # The runs that have it, and its value in each.
    rows: Ints
    values: Floats

    def dense(self, runs: int) -> Floats:
        return np.bincount(self.rows, self.values, runs).astype(np.float64, copy=False)


Table = tuple[list[KeptRun], list[Feature]]


class Window(Saved):
    """A run is kept as a line of JSON that holds the encoder's columns, and none of the context's text.

    Numbers are kept as they came and ranked when read, so that old runs and new questions are on one scale.
    """

    stored = {
        "max_runs": int,
        "max_bytes": int,
        "encoder": PlainEncoder,
        "named_at": Array(np.int64, "columns"),
        "lines": Array(np.uint8, "bytes"),
    }

    def __init__(self, max_runs: int, max_bytes: int = MAX_BYTES) -> None:
        self.max_runs, self.max_bytes = max_runs, max_bytes
        self.encoder = PlainEncoder()
        # The run at which each column got its present meaning. What earlier runs hold there is void.
        self.named_at = np.zeros(FIRST_FREE + MAX_COLUMNS, np.int64)
        self.lines, self.runs = bytearray(), 0

    def stored_values(self) -> dict[str, Any]:
        return super().stored_values() | {"lines": np.frombuffer(bytes(self.lines), np.uint8)}

    def restore(self) -> None:
        self.lines = bytearray(self.lines)
        self.runs = self.lines.count(b"\n")

    def add(self, run: Run, context: Context, user: str | None, rare: bool = False) -> None:
        """A `rare` run is shown to the encoder twice, so that values seen only in it get columns too."""
        encoder, new = self.encoder, list[int]()
        # The order of a context's keys does not survive storage.
        context = dict(sorted(context.items()))
        for _ in range(1 + rare):
            row = encoder.learn(context, user, new)
        self.named_at[new] = encoder.runs
        cells = encoder.unranked(context, row)
        line = [run.path, run.done, float(run.reward), user, encoder.runs, [*cells], [*cells.values()]]
        self.lines += json.dumps(line, separators=(",", ":")).encode() + b"\n"
        self.runs += 1
        while self.runs > self.max_runs or len(self.lines) > self.max_bytes:
            del self.lines[: self.lines.index(b"\n") + 1]
            self.runs -= 1

    def reader(self, latest: int | None = None) -> Callable[[], Table]:
        """Copies the runs now, or only the latest few. What it returns may be called on another thread."""
        start = 0
        if latest is not None and latest < self.runs:
            start = len(self.lines)
            for _ in range(latest):
                start = self.lines.rindex(b"\n", 0, start - 1) + 1
        copies = self.lines[start:], dict(self.encoder.columns), self.named_at.copy()
        samples = self.encoder.samples.copy()
        return lambda: _table(*copies, samples)


def _table(lines: bytearray, columns: dict[Column, int], named_at: Ints, samples: Floats) -> Table:
    kept = json.loads(b"[" + lines[:-1].replace(b"\n", b",") + b"]")
    runs = [KeptRun(tuple(path), done, reward, user) for path, done, reward, user, *_ in kept]
    rows = np.repeat(np.arange(len(kept)), [len(line[-1]) for line in kept]) if kept else np.zeros(0, np.intp)
    ats = np.array([at for line in kept for at in line[-2]], np.intp)
    values = np.array([value for line in kept for value in line[-1]], np.float64)
    valid = np.flatnonzero(np.array([line[-3] for line in kept])[rows] >= named_at[ats])
    by_column = np.split(
        valid[ats[valid].argsort(kind="stable")], np.bincount(ats[valid], minlength=len(named_at)).cumsum()
    )
    features = []
    for column, at in columns.items():
        if not len(cells := by_column[at]):
            continue
        if column[0] != RANK:
            features.append(Feature(column, rows[cells], values[cells]))
            continue
        ranks, bends = rank_features(samples[at], values[cells])
        features.append(Feature(column, rows[cells], ranks))
        # Two values have no middle.
        if len(np.unique(ranks)) > 2:
            features.append(Feature((BEND, *column[1:]), rows[cells], bends))
    return runs, features


def most_relevant(
    features: Iterable[Feature], runs: int, relevance: Callable[[Floats], float], limit: int
) -> tuple[list[Column], Floats, Floats]:
    """Of the features that vary: the most relevant, their values (a row for each run) and their relevance."""

    def scored() -> Iterator[tuple[float, Column, Floats]]:
        for feature in features:
            if np.ptp(values := feature.dense(runs)):
                yield relevance(values), feature.column, values

    kept = heapq.nlargest(limit, scored(), key=lambda entry: entry[0])
    table = np.array([values for *_, values in kept]).reshape(len(kept), runs).T
    return [column for _, column, _ in kept], table, np.array([score for score, *_ in kept])
