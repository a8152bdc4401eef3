"""Ridge regression of reward on context: a part for all paths, one for each step, one for each path."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from trodden_learners.core.run import Context, Floats, Path
from trodden_learners.core.space import MAX_MENU, Menu
from trodden_learners.models.features import most_telling

MAX_SHARED_STEPS = 128
# Room for the paths that are first run between two fits.
SPARE_PATHS = 64
RUN_VARIANCE = 0.2
# Each ridge is a number of imagined runs on which the part made no difference.
COMMON_RIDGE, STEP_RIDGE, PATH_RIDGE = 4.0, 12.0, 3.0
SWEEPS = 3
# Relevance is in standard deviations. Past the first, a feature is held back less and less.
CHANCE_RELEVANCE, MAX_EMPHASIS = 2.0, 30.0


class Example(NamedTuple):
    path: Path
    context: Context
    reward: float
    weight: float = 1.0


class LinearModel:
    def __init__(self, examples: Sequence[Example], max_features: int) -> None:
        runs = Counter(example.path for example in reversed(examples))
        numbers = {path: number for number, (path, _) in enumerate(runs.most_common())}
        owners = np.array([numbers[example.path] for example in examples])
        rewards, weights = np.array([example[2:] for example in examples]).T
        self.features, values, relevance = most_telling(
            [example.context for example in examples], _Relevance(owners, rewards), max_features
        )
        # All the features together weigh as much as the constant, however many they are.
        self.scales = np.sqrt(np.clip(1 + relevance - CHANCE_RELEVANCE, 1, MAX_EMPHASIS))
        self.scales /= math.sqrt(max(((values * self.scales) ** 2).sum(axis=1).mean(), 1.0))
        inputs = np.column_stack([np.ones(len(examples)), values * self.scales])
        self.usual: Floats = np.average(inputs, axis=0, weights=weights)
        uses = Counter(step for path in numbers for step in dict.fromkeys(path))
        shared = [step for step, paths in uses.most_common(MAX_SHARED_STEPS) if paths > 1]
        self.steps = {step: number for number, step in enumerate(shared)}
        root = np.sqrt(weights)
        inputs, left = inputs * root[:, None], (rewards - 0.5) * root
        self.shared = self._fit_shared(self._parts(list(numbers))[owners], inputs, left)
        self.rows = {path: row for path, row in numbers.items() if row < MAX_MENU}
        self.covariances, self.own = self._fit_paths(owners, inputs, left)
        self._menus: WeakKeyDictionary[Menu, NDArray[np.bool_]] = WeakKeyDictionary()

    def _parts(self, paths: Sequence[Path]) -> NDArray[np.bool_]:
        """Which shared parts each path has: its steps', and last the common one."""
        parts = np.zeros((len(paths), len(self.steps) + 1), dtype=np.bool_)
        parts[:, -1] = True
        for row, path in enumerate(paths):
            parts[row, [self.steps[step] for step in path if step in self.steps]] = True
        return parts

    def _fit_shared(self, parts: NDArray[np.bool_], inputs: Floats, left: Floats) -> Floats:
        """Backfitting: each part in turn explains what the others leave. It takes that from `left`."""
        shared, identity = np.zeros((parts.shape[1], inputs.shape[1])), np.eye(inputs.shape[1])
        blocks = []
        for part in range(-1, len(self.steps)):
            rows = np.flatnonzero(parts[:, part])
            gram = inputs[rows].T @ inputs[rows]
            ridge = COMMON_RIDGE if part < 0 else STEP_RIDGE
            blocks.append((part, rows, gram, np.linalg.inv(gram + ridge * identity)))
        for part, rows, gram, inverse in blocks * SWEEPS:
            own = inputs[rows]
            fitted = inverse @ (own.T @ left[rows] + gram @ shared[part])
            left[rows] -= own @ (fitted - shared[part])
            shared[part] = fitted
        return shared

    def _fit_paths(self, owners: NDArray[np.int_], inputs: Floats, left: Floats) -> tuple[Floats, Floats]:
        """The last row is never written: it stands for every path that has none."""
        size, count = inputs.shape[1], len(self.rows)
        covariances = np.tile(np.eye(size) / PATH_RIDGE, (count + SPARE_PATHS + 1, 1, 1))
        coefficients = np.zeros((len(covariances), size))
        for row in range(count):
            own = inputs[mine := owners == row]
            covariances[row] = np.linalg.inv(own.T @ own + PATH_RIDGE * np.eye(size))
            coefficients[row] = covariances[row] @ (own.T @ left[mine])
        return covariances, coefficients

    def inputs(self, context: Context) -> Floats:
        return np.concatenate([[1.0], self.scales * [feature.of(context) for feature in self.features]])

    def update(self, example: Example) -> None:
        """Take one more run into the path's own part, by Sherman and Morrison's formula."""
        if example.path not in self.rows and len(self.rows) >= len(self.own) - 1:
            return
        row, inputs = self.rows.setdefault(example.path, len(self.rows)), self.inputs(example.context)
        expected = 0.5 + (self._parts([example.path])[0] @ self.shared + self.own[row]) @ inputs
        leverage = self.covariances[row] @ inputs
        gain = leverage / (1 + inputs @ leverage)
        self.own[row] += gain * (example.reward - expected)
        self.covariances[row] -= np.outer(gain, leverage)

    def coefficients(self, menu: Menu) -> Floats:
        """A row for each path: its constant, less a half, then the weight of each scaled feature."""
        parts = self._menus.get(menu)
        if parts is None:
            parts = self._menus[menu] = self._parts(menu.paths)
        summed: Floats = parts @ self.shared + self.own[[self.rows.get(path, -1) for path in menu.paths]]
        return summed

    def predict(self, menu: Menu, inputs: Floats) -> tuple[Floats, Floats]:
        """Each path's expected reward, and its standard deviation."""
        rows = [self.rows.get(path, -1) for path in menu.paths]
        variances = RUN_VARIANCE * np.maximum(self.covariances @ inputs @ inputs, 0)[rows]
        return np.clip(0.5 + self.coefficients(menu) @ inputs, 0, 1), np.sqrt(variances)


class _Relevance:
    """How far beyond chance a feature goes with reward within each path, in standard deviations."""

    def __init__(self, owners: NDArray[np.int_], rewards: Floats) -> None:
        self.owners, self.sizes = owners, np.bincount(owners)
        self.surprises = self._centred(rewards)

    def _centred(self, values: Floats) -> Floats:
        centred: Floats = values - (np.bincount(self.owners, values) / self.sizes)[self.owners]
        return centred

    def __call__(self, column: Floats) -> float:
        products = self._centred(column) * self.surprises
        sums, squares = np.bincount(self.owners, products), np.bincount(self.owners, products**2)
        varied = squares > 1e-12
        if not varied.any():
            return 0.0
        by_path = ((sums[varied] ** 2 / squares[varied]).sum() - varied.sum()) / math.sqrt(2 * varied.sum())
        return max(float(by_path), abs(float(sums.sum())) / math.sqrt(squares.sum()), 0.0)
