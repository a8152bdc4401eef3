"""What each path earns, by context and period: a Bayesian linear model, fitted to the whole log.

It is the judge's model. The learners that are replayed never see it.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trodden_learners.core.run import Floats
from trodden_learners.evaluation.logbook import PERIODS, Logbook

MAX_MODELLED_PATHS, PATHS_FOR_PRIOR = 2000, 100
# Prior spreads, as parts of a measure's range: of a path, of its drift between periods, and of what context
# does to it. Where a path was not run, these are the uncertainty that remains.
PATH_SPREAD = 0.4
DRIFT_SPREADS, CONTEXT_SPREADS = (0.07, 0.14, 0.28), (0.15, 0.3, 0.45)
# The widest spreads are taken whose log likelihood is within this of the best.
PLAUSIBLE = 1.5
TYPICAL_VARIANCE = 0.2
# Paths are drawn toward the middle of the range, not toward the log's mean, which is the winner's.
MIDDLE = 0.5
LAST_RUNS = 8


class Prediction(NamedTuple):
    # One for each measure.
    mean: Floats
    variance: Floats
    # As many plain runs would leave the same variance.
    effective_runs: float
    # How far its paths' last runs fell short of the model, where they clearly did.
    degradation: float


class OutcomeModel:
    def __init__(self, book: Logbook) -> None:
        features, earned = book.features, book.scaled
        self.paths = min(len(book.numbers), MAX_MODELLED_PATHS)
        by_path = np.split(np.argsort(book.taken, kind="stable"), np.bincount(book.taken).cumsum())[
            : self.paths
        ]
        self._prior = _widest_plausible_prior(book, by_path[:PATHS_FOR_PRIOR])
        ridge = np.diag(TYPICAL_VARIANCE / self._prior)
        # Each row's error when it is left out of the fit. Its own error would flatter the model.
        self.errors = earned - MIDDLE
        self._effects = np.zeros((self.paths, *features.shape[1:], earned.shape[1]))
        self._inverses = np.zeros((self.paths, *ridge.shape))
        self._noises = np.zeros((self.paths, earned.shape[1]))
        self._degradations = np.zeros(self.paths)
        for path, rows in enumerate(by_path):
            own, target = features[rows], self.errors[rows]
            inverse = self._inverses[path] = np.linalg.inv(own.T @ own + ridge)
            self._effects[path] = inverse @ own.T @ target
            leverage = ((own @ inverse) * own).sum(axis=1, keepdims=True)
            residuals = target - own @ self._effects[path]
            self.errors[rows] = residuals / (1 - leverage)
            # A few runs that happen to agree do not show that a path has no variance.
            self._noises[path] = ((residuals * self.errors[rows]).sum(axis=0) + 0.5) / (len(rows) + 2)
            # A path that broke and was dropped at once has too few bad runs to move its period's fit.
            shortfall = -float(residuals[-LAST_RUNS:, 0].mean())
            if shortfall > 2 * np.sqrt(self._noises[path, 0] / min(len(rows), LAST_RUNS)):
                self._degradations[path] = shortfall

    def predict(self, exposure: Floats) -> Prediction:
        """`exposure` has a row for each path, and a last for all others: the mean of chance × features."""
        known, other = exposure[:-1], exposure[-1]
        mean = MIDDLE * exposure[:, 0].sum() + np.einsum("pf,pfm->m", known, self._effects)
        leaning = np.einsum("pfg,pg->pf", self._inverses, known)
        # The variance has two parts: the noise of the runs, and the prior where they do not reach.
        unreached = TYPICAL_VARIANCE * (leaning**2 / self._prior).sum(axis=1)
        sampled = np.maximum((leaning * known).sum(axis=1) - unreached, 0.0)
        prior_variance = TYPICAL_VARIANCE * unreached.sum() + (other**2 * self._prior).sum()
        typical = TYPICAL_VARIANCE * sampled.sum() + prior_variance
        runs, degradation = (
            TYPICAL_VARIANCE / max(float(typical), 1e-12),
            float(known[:, 0] @ self._degradations),
        )
        return Prediction(mean, sampled @ self._noises + prior_variance, runs, degradation)


def _widest_plausible_prior(book: Logbook, by_path: list[NDArray[np.intp]]) -> Floats:
    """Each feature's prior variance. The paths that were run show how much drift and context can matter."""
    contexts = book.features.shape[1] - 1 - PERIODS
    moments = [
        (book.features[rows].T @ book.features[rows], book.features[rows].T @ (book.scaled[rows, 0] - MIDDLE))
        for rows in by_path
    ]

    def likelihood(prior: Floats) -> float:
        total = 0.0
        for gram, moment in moments:
            precision = gram / TYPICAL_VARIANCE + np.diag(1 / prior)
            fit = moment @ np.linalg.solve(precision, moment) / TYPICAL_VARIANCE**2
            total += (fit - np.linalg.slogdet(precision)[1] - np.log(prior).sum()) / 2
        return total

    spreads = sorted(product(DRIFT_SPREADS, CONTEXT_SPREADS), key=sum, reverse=True)
    priors = [
        np.array(
            [PATH_SPREAD**2, *[drift**2] * PERIODS, *[context**2 / max(book.context_share, 1.0)] * contexts]
        )
        for drift, context in spreads
    ]
    likelihoods = [likelihood(prior) for prior in priors]
    return next(
        prior for prior, own in zip(priors, likelihoods, strict=True) if own >= max(likelihoods) - PLAUSIBLE
    )
