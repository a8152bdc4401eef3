"""A task's log as arrays: one row for each whole run whose path had a known chance of being chosen."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trodden_learners.core.run import Floats, Run
from trodden_learners.features.encoder import BEND, RANK, RANK_SCALE, TOPIC
from trodden_learners.features.window import Window

MEASURES = ("value", "success", "cost")
MAX_CONTEXT_FEATURES = 48
MIN_FEATURE_RUNS = 5
QUARTILES = RANK_SCALE * np.array([-0.5, 0.0, 0.5])
PERIODS = 4


class Logged(NamedTuple):
    run: Run
    probability: float | None = None
    # Under a full lock or in a shadow, no other path had any chance.
    locked: bool = False
    # Chosen by a Trodden learner, which sees nothing but the context, the user and the past.
    own: bool = False


class Logbook:
    def __init__(self, log: Sequence[Logged], cost_weight: float = 0.0, latency_weight: float = 0.0) -> None:
        self.log, self.weights = log, (cost_weight, latency_weight)
        # Each row's position in the log.
        self.positions = [n for n, item in enumerate(log) if item.probability and item.run.is_fresh]
        rows = [log[position] for position in self.positions]
        self.runs = [row.run for row in rows]
        self.probabilities = np.array([row.probability for row in rows], dtype=np.float64)
        self.locked = np.array([row.locked for row in rows], dtype=np.bool_)
        self.own = np.array([row.own for row in rows], dtype=np.bool_)
        # Numbered from the most run.
        counts = Counter(run.path for run in self.runs)
        self.numbers = {path: number for number, (path, _) in enumerate(counts.most_common())}
        self.taken = np.array([self.numbers[run.path] for run in self.runs], dtype=np.intp)
        self.has_costs = any(run.cost is not None for run in self.runs)
        self.has_context = any(run.context or run.user is not None for run in self.runs)
        earned = self._earned()
        # Each measure is scaled to run from 0 to 1: measure = floor + span × scaled.
        self.floors = np.minimum(earned.min(axis=0, initial=0.0), 0.0)
        self.spans = np.array([1.0, 1.0, earned[:, 2].max(initial=0.0) or 1.0]) - self.floors
        self.scaled = (earned - self.floors) / self.spans
        self.features, self.context_share = _features(self.runs)

    def __len__(self) -> int:
        return len(self.runs)

    def _earned(self) -> Floats:
        """A column for each of MEASURES. An unknown cost or latency is its path's mean, else the task's."""
        table = [(run.reward, run.success, run.cost, run.seconds) for run in self.runs]
        reward, success, cost, seconds = np.array(table, dtype=np.float64).reshape(-1, 4).T
        for spent in (cost, seconds):
            known = ~np.isnan(spent)
            runs, sums = (
                np.bincount(self.taken[known], of, len(self.numbers)) for of in (None, spent[known])
            )
            means = np.where(runs, sums / np.maximum(runs, 1), sums.sum() / max(runs.sum(), 1))
            spent[~known] = means[self.taken[~known]]
        return np.column_stack([reward - self.weights[0] * cost - self.weights[1] * seconds, success, cost])


def _features(runs: Sequence[Run]) -> tuple[Floats, float]:
    """Indicators: a constant, the log's periods, and the commonest context values, numbers by quartile.

    Also how many context indicators a row has, on average.
    """
    window = Window(len(runs), sys.maxsize)
    for run in runs:
        window.add(run, run.context, run.user)
    indicators = []
    for (sort, *_), rows, values in window.reader()()[1]:
        if sort == RANK:
            quartiles = np.digitize(values, QUARTILES)
            indicators += [rows[quartiles == quartile] for quartile in range(len(QUARTILES) + 1)]
        elif sort == TOPIC:
            indicators.append(rows[values > 0])
        elif sort != BEND:
            indicators.append(rows)
    varied = [rows for rows in indicators if MIN_FEATURE_RUNS <= len(rows) < len(runs)]
    commonest = sorted(varied, key=len, reverse=True)[:MAX_CONTEXT_FEATURES]
    features = np.zeros((len(runs), 1 + PERIODS + len(commonest)))
    features[:, 0] = 1
    features[np.arange(len(runs)), 1 + np.arange(len(runs)) * PERIODS // max(len(runs), 1)] = 1
    for column, rows in enumerate(commonest, 1 + PERIODS):
        features[rows, column] = 1
    return features, float(features[:, 1 + PERIODS :].sum() / max(len(runs), 1))
