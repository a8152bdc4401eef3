"""A Gaussian process over paths. scikit-learn fits it; predicting needs only the arrays kept here."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from trodden_learners.core.run import Floats, Path
from trodden_learners.core.space import Menu

MAX_TRAITS = 512
# A transition counts for less than a step.
TRANSITION_SIZE = 0.5
# The kernel's variance, its length scale, and the variance that is each path's alone: guesses and bounds.
GUESSES, BOUNDS = (0.06, 2.0, 0.01), ((0.01, 0.25), (0.7, 8.0), (0.001, 0.1))
MAX_EVALUATIONS = 8

Trait = str | tuple[str, str]


def traits(path: Path) -> dict[Trait, float]:
    found: dict[Trait, float] = dict.fromkeys(pairwise(path), TRANSITION_SIZE)
    for step in path:
        found[step] = found.get(step, 0.0) + (0.5 if step in found else 1.0)
    return found


def run_variance(runs: Floats, rewards: Floats) -> Floats:
    mean = (rewards + 1) / (runs + 2)
    return np.maximum(mean * (1 - mean), 0.05)


class PathProcess:
    def __init__(self, records: Sequence[tuple[Path, int, float]], offsets: Floats | None = None) -> None:
        """With `offsets`, it models what each path's mean reward has over its offset."""
        self.has_offsets = offsets is not None
        paths = [path for path, _, _ in records]
        self.rows = {path: row for row, path in enumerate(paths)}
        self.runs, self.rewards = np.array([record[1:] for record in records], dtype=np.float64).T
        common = Counter(trait for path in paths for trait in traits(path)).most_common(MAX_TRAITS)
        self.columns = {trait: column for column, (trait, _) in enumerate(common)}
        self.points, _ = self.place(paths)
        means = self.rewards / self.runs - (0 if offsets is None else offsets)
        self.centre = float((means.sum() + (offsets is None)) / (len(means) + 2))
        process = self.regress(means - self.centre, run_variance(self.runs, self.rewards) / self.runs)
        self.variance, self.length, self.own_variance = np.exp(process.kernel_.theta).tolist()
        self.weights: Floats = process.alpha_
        self.whitener: Floats = np.linalg.inv(process.L_)
        self._menus: WeakKeyDictionary[Menu, tuple[Floats, Floats]] = WeakKeyDictionary()

    def regress(self, targets: Floats, noise: Floats) -> Any:
        from scipy.optimize import minimize
        from sklearn.gaussian_process import GaussianProcessRegressor
        from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

        kernel = ConstantKernel(GUESSES[0]) * RBF(GUESSES[1]) + WhiteKernel(GUESSES[2])
        process = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(self.points, targets)
        guess = np.log(GUESSES)

        # The built-in search has no prior, which a few noisy paths need, and it warns at a bound.
        def loss(theta: Floats) -> tuple[float, Floats]:
            likelihood, slope = process.log_marginal_likelihood(theta, eval_gradient=True, clone_kernel=False)
            return float(((theta - guess) ** 2).sum() - likelihood), 2 * (theta - guess) - slope

        options = {"maxfun": MAX_EVALUATIONS, "ftol": 1e-3}
        best = minimize(loss, guess, jac=True, method="L-BFGS-B", bounds=np.log(BOUNDS), options=options)
        return process.set_params(kernel=kernel.clone_with_theta(best.x)).fit(self.points, targets)

    def place(self, paths: Sequence[Path]) -> tuple[Floats, Floats]:
        """Each path's point, and its squared distance in the directions that no fitted path takes."""
        points, beyond = np.zeros((len(paths), len(self.columns) + 1)), np.zeros(len(paths))
        for row, path in enumerate(paths):
            for trait, size in traits(path).items():
                if (column := self.columns.get(trait)) is not None:
                    points[row, column] = size
                elif path not in self.rows:
                    beyond[row] += size * size
        return points, beyond

    def forecast(self, menu: Menu) -> tuple[Floats, Floats]:
        if menu not in self._menus:
            self._menus[menu] = self.predict(menu.paths)
        return self._menus[menu]

    def predict(self, paths: Sequence[Path]) -> tuple[Floats, Floats]:
        """The mean and variance of each path's reward."""
        points, beyond = self.place(paths)
        lengths = (points**2).sum(axis=1) + beyond
        distances = lengths[:, None] + (self.points**2).sum(axis=1) - 2 * points @ self.points.T
        covariances = self.variance * np.exp(-distances / (2 * self.length**2))
        for position, path in enumerate(paths):
            if path in self.rows:
                covariances[position, self.rows[path]] += self.own_variance
        explained = ((covariances @ self.whitener.T) ** 2).sum(axis=1)
        variances = np.maximum(self.variance + self.own_variance - explained, 1e-12)
        return self.centre + covariances @ self.weights, variances

    def records(self, paths: Sequence[Path]) -> tuple[Floats, Floats]:
        """The runs and reward that the fit has already counted."""
        rows = [self.rows.get(path, -1) for path in paths]
        return np.append(self.runs, 0)[rows], np.append(self.rewards, 0)[rows]
