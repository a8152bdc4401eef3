"""LinUCB's hybrid model (Li et al., 2010, algorithm 2): weights that paths share, and each path's own."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from trodden_learners.core.run import Floats, Ints, Path
from trodden_learners.core.space import MAX_MENU, Menu
from trodden_learners.features.encoder import Column
from trodden_learners.features.window import Feature, most_relevant

# The shared weights have one covariance matrix. To fit it, steps get only the most relevant features.
MAX_SHARED_STEPS, MAX_SHARED_WEIGHTS = 128, 384
# Room for the paths that are first run between two fits.
SPARE_PATHS = 64
RUN_VARIANCE = 0.2
# Each ridge is a number of imagined runs on which the part made no difference.
COMMON_RIDGE, STEP_RIDGE, PATH_RIDGE = 4.0, 12.0, 3.0
# Relevance is in standard deviations. Past the first, a feature is held back less and less.
CHANCE_RELEVANCE, MAX_EMPHASIS = 2.0, 30.0


class Example(NamedTuple):
    path: Path
    reward: float
    weight: float = 1.0


class LinearModel:
    """A path's weights are the sum of a part common to all paths, a part for each step, and its own part.

    `own` holds each path's ridge regression as if nothing were shared. The shared weights act on what that
    regression leaves unexplained, which gives the exact joint posterior without a matrix over all weights.
    """

    def __init__(self, examples: Sequence[Example], features: Iterable[Feature], max_features: int) -> None:
        paths = [example.path for example in examples]
        numbers = {path: number for number, (path, _) in enumerate(Counter(reversed(paths)).most_common())}
        owners = np.array([numbers[path] for path in paths])
        rewards, weights = np.array([example[1:] for example in examples]).T
        self.features, values, relevance = most_relevant(
            features, len(paths), _Relevance(owners, rewards), max_features
        )
        # All the features together weigh as much as the constant, however many they are.
        self.scales = np.sqrt(np.clip(1 + relevance - CHANCE_RELEVANCE, 1, MAX_EMPHASIS))
        self.scales /= math.sqrt(max(((values * self.scales) ** 2).sum(axis=1).mean(), 1.0))
        inputs = np.column_stack([np.ones(len(paths)), values * self.scales])
        self.usual: Floats = np.average(inputs, axis=0, weights=weights)
        uses = Counter(step for path in numbers for step in dict.fromkeys(path))
        shared = [step for step, count in uses.most_common(MAX_SHARED_STEPS) if count > 1]
        self.steps = {step: number for number, step in enumerate(shared)}
        size = inputs.shape[1]
        self.step_inputs = min(size, (MAX_SHARED_WEIGHTS - size) // max(len(shared), 1))
        self.rows = {path: row for path, row in numbers.items() if row < MAX_MENU}
        # The last row is never written: it stands for every path that has none.
        self.covariances = np.tile(np.eye(size) / PATH_RIDGE, (len(self.rows) + SPARE_PATHS + 1, 1, 1))
        self.own = np.zeros((len(self.covariances), size))
        root = np.sqrt(weights)
        design, targets = self._learn_own(paths, inputs * root[:, None], (rewards - 0.5) * root)
        ridges = np.where(np.arange(design.shape[1]) < size, COMMON_RIDGE, STEP_RIDGE)
        self.shared_covariance = np.linalg.inv(design.T @ design + np.diag(ridges))
        self.shared = self.shared_covariance @ (design.T @ targets)
        self._menus: WeakKeyDictionary[Menu, NDArray[np.bool_]] = WeakKeyDictionary()

    def inputs(self, values: Mapping[Column, float]) -> Floats:
        return np.concatenate([[1.0], self.scales * [values.get(column, 0.0) for column in self.features]])

    def update(self, paths: Sequence[Path], inputs: Floats, rewards: Floats) -> None:
        """Take in more runs, a row of `inputs` for each, by Woodbury's identity."""
        for path in paths:
            if len(self.rows) < len(self.own) - 1:
                self.rows.setdefault(path, len(self.rows))
        design, targets = self._learn_own(paths, inputs, rewards - 0.5)
        leverage = design @ self.shared_covariance
        gain = np.linalg.solve(np.eye(len(paths)) + leverage @ design.T, leverage)
        self.shared += (targets - design @ self.shared) @ gain
        self.shared_covariance -= gain.T @ leverage

    def predict(self, menu: Menu, inputs: Floats) -> tuple[Floats, Floats]:
        """Each path's expected reward, and its standard deviation under both kinds of weight."""
        rows = [self.rows.get(path, -1) for path in menu.paths]
        if (uses := self._menus.get(menu)) is None:
            uses = self._menus[menu] = self._uses(menu.paths)
        leverages = (self.covariances @ inputs)[rows]
        design = self._design(uses, leverages)
        variances = leverages @ inputs + np.vecdot(design @ self.shared_covariance, design)
        means = 0.5 + self.own[rows] @ inputs + design @ self.shared
        return means.clip(0, 1), np.sqrt(RUN_VARIANCE * np.maximum(variances, 0))

    def coefficients(self, path: Path) -> Floats:
        """The path's constant, less a half, then the weight of each scaled feature."""
        row = self.rows.get(path, -1)
        summed: Floats = self.own[row] + self._design(self._uses([path]), self.covariances[row]) @ self.shared
        return summed

    def _uses(self, paths: Sequence[Path]) -> NDArray[np.bool_]:
        uses = np.zeros((len(paths), len(self.steps)), dtype=np.bool_)
        for row, path in enumerate(paths if self.steps else ()):
            uses[row, [self.steps[step] for step in path if step in self.steps]] = True
        return uses

    def _design(self, uses: NDArray[np.bool_], leverages: Floats) -> Floats:
        """What the shared weights multiply: the inputs, shrunk as far as the path's own runs decide."""
        leverages = PATH_RIDGE * leverages
        by_step = uses[:, :, None] * leverages[:, None, : self.step_inputs]
        return np.hstack([leverages, by_step.reshape(len(leverages), -1)])

    def _learn_own(self, paths: Sequence[Path], inputs: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """Update each run's path by Sherman and Morrison's formula. Gives the shared weights' regression."""
        leverages, errors = np.empty_like(inputs), np.empty_like(targets)
        for at, (path, given) in enumerate(zip(paths, inputs, strict=True)):
            row = self.rows.get(path, -1)
            leverage = self.covariances[row].dot(given)
            spread = math.sqrt(1 + given.dot(leverage))
            leverage = leverages[at] = leverage / spread
            error = errors[at] = (targets[at] - self.own[row].dot(given)) / spread
            if row >= 0:
                self.own[row] += error * leverage
                self.covariances[row] -= leverage[:, None] * leverage
        return self._design(self._uses(paths), leverages), errors


class _Relevance:
    """How far beyond chance a feature goes with reward within each path, in standard deviations."""

    def __init__(self, owners: Ints, rewards: Floats) -> None:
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
