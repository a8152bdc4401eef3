"""The chance that a run ends well, given its state."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy  # It loads each of its parts at first use.

from trodden_learners.advice.states import States
from trodden_learners.advice.vocabulary import Vocabulary
from trodden_learners.core.arrays import room_for
from trodden_learners.core.intervals import Z95, Estimate
from trodden_learners.core.run import Floats, Ints
from trodden_learners.core.saved import Array, Saved

# With each run that has its feature, a weight drifts by this share of its prior variance.
DRIFT = 1e-4
# A large weight is also given room to grow, less as it is seen more. This acts as a prior with heavy tails,
# where a normal one would take thousands of runs to admit that a state is hopeless. The room goes by the
# squared log odds of the least sure state that has the feature, so that middling states are not overfitted.
GROWTH, SETTLING, SUREST = 0.1, 10, 9


class LogOdds(NamedTuple):
    """Normal beliefs about some chances."""

    mean: Floats
    variance: Floats

    @property
    def chances(self) -> Floats:
        """Their means, by MacKay's approximation."""
        chances: Floats = scipy.special.expit(self.mean / np.sqrt(1 + np.pi / 8 * self.variance))
        return chances.clip(1e-6, 1 - 1e-6)

    def bound(self, deviations: float) -> Floats:
        bounds: Floats = scipy.special.expit(self.mean + deviations * np.sqrt(self.variance))
        return bounds

    def estimates(self) -> list[Estimate]:
        means = self.chances
        lows, highs = np.minimum(self.bound(-Z95), means), np.maximum(self.bound(Z95), means)
        return list(map(Estimate, means.tolist(), lows.tolist(), highs.tolist()))


class Chance(Saved):
    """Bayesian logistic regression, by one Newton step for each run. The weights drift, so old runs fade."""

    stored = {
        "spreads": dict[str, float],
        "features": Vocabulary,
        "seen": Array(float, "features"),
        "mean": Array(float, "features"),
        "covariance": Array(float, "features", "features"),
    }

    def __init__(self, spreads: Mapping[str, float], capacity: int) -> None:
        # For each sort of feature that it reads, the prior's standard deviation.
        self.spreads = dict(spreads)
        self.features = Vocabulary(capacity)
        self.seen, self.mean, self.covariance = np.zeros(0), np.zeros(0), np.zeros((0, 0))

    def log_odds(self, states: States) -> LogOdds:
        states = states.only(self.spreads)
        places = self.features.find(states.features)
        known = places >= 0
        values, places = states.values[:, known], places[known]
        unknown = (states.values[:, ~known] ** 2).dot(self._prior(states)[~known])
        spread = values.dot(self.covariance.take(places, 0).take(places, 1))
        return LogOdds(values.dot(self.mean[places]), np.vecdot(spread, values) + unknown)

    def learn(self, states: States, result: float, weights: Floats) -> None:
        """The states are those of one run, and each counts for its weight."""
        states = states.only(self.spreads)
        prior = self._prior(states)
        places, new = self.features.admit(states.features)
        self._start(places[new], prior[new])
        known = places >= 0
        values, places, prior = states.values[:, known], places[known], prior[known]
        self.seen[places] += 1
        mean = self.mean[places]
        odds = values.dot(mean)
        surety = np.where(values != 0, odds[:, None] ** 2, np.inf).min(0).clip(0, SUREST)
        growth = GROWTH * surety * mean**2 / (self.seen[places] + SETTLING)
        self.covariance[places, places] += DRIFT * prior + growth

        # By the Woodbury identity, so only a matrix with a row for each state is inverted.
        shared = values.dot(self.covariance.take(places, 0))
        among = shared.take(places, 1).dot(values.T)
        chances = LogOdds(odds, among.diagonal()).chances
        scale = np.sqrt(weights * chances * (1 - chances)) + 1e-6
        root = scipy.linalg.lapack.dpotrf(scale[:, None] * among * scale + np.eye(len(scale)), lower=True)[0]
        inverse = scipy.linalg.lapack.dtrtri(root, lower=True)[0]
        gain = (inverse * scale).dot(shared)
        self.mean += inverse.dot(weights * (result - chances) / scale).dot(gain)
        # In place, which saves most of the time. The matrix is symmetric, so its transpose is as good.
        self.covariance = scipy.linalg.blas.dgemm(-1.0, gain.T, gain.T, 1.0, self.covariance.T, 0, 1, True).T

    def _prior(self, states: States) -> Floats:
        return np.array([self.spreads[feature[0]] ** 2 for feature in states.features])

    def _start(self, places: Ints, prior: Floats) -> None:
        if added := min(room_for(len(self.features), len(self.mean)), self.features.capacity) - len(
            self.mean
        ):
            parts = self.seen, self.mean, self.covariance
            self.seen, self.mean, self.covariance = (np.pad(part, (0, added)) for part in parts)
        if len(places):
            self.seen[places] = self.mean[places] = self.covariance[places] = self.covariance[:, places] = 0
            self.covariance[places, places] = prior
