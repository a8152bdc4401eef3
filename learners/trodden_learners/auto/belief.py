"""A Gaussian belief about many weights, with covariances kept among the busiest few."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trodden_learners.core.kernels import add_at, add_scaled, kernel, subtract_outer
from trodden_learners.core.run import Floats, Ints
from trodden_learners.core.saved import Array, Saved

# Places in the core are stored as int8, so this may not pass 127.
CORE_SIZE = 120
# Leaving the core loses covariances, so a newcomer must be this much busier than the weight it ousts.
TENURE = 2.0
# A weight whose prior variance is under this is too slight to be worth a place in the core.
SLIGHT = 0.003


class Look(NamedTuple):
    """What the belief says of a few weighted sums, and what an update of them needs."""

    means: Floats
    # Only its lower triangle is filled in.
    covariance: Floats
    # Each sum's covariance with each weight of the core, and then with each of `weights` outside it.
    gains: Floats
    weights: Ints
    design: Floats


class Belief(Saved):
    """Weights that occur together in run after run are known only as a sum. Independent beliefs would
    count such runs many times over, and a full covariance is too dear, so only a core has one."""

    stored = {
        "mean": Array(float, "weights"),
        "prior": Array(float, "weights"),
        "loose": Array(float, "weights"),
        "exposure": Array(float, "weights"),
        "core": Array(np.intp, "core weights"),
        "covariance": Array(float, "core weights", "core weights"),
        "place": Array(np.int8, "weights"),
    }

    def __init__(self) -> None:
        self.mean = np.zeros(0)
        # The prior is centred on zero, with this variance.
        self.prior = np.zeros(0)
        # The variance of each weight outside the core, and zero for those in it.
        self.loose = np.zeros(0)
        self.exposure = np.zeros(0)
        self.core: Ints = np.zeros(0, np.intp)
        self.covariance = np.zeros((0, 0))
        # Each weight's place in the core, or −1.
        self.place = np.zeros(0, np.int8)

    def variances(self) -> Floats:
        variances = self.loose.copy()
        variances[self.core] = self.covariance.diagonal()
        return variances

    def look(self, weights: Ints, design: Floats) -> Look:
        """`design` has a row for each sum and a column for each of the distinct `weights`."""
        if len(self.core) < CORE_SIZE:
            outside = weights[(self.place[weights] < 0) & (self.prior[weights] > SLIGHT)]
            if len(outside):
                self._set_core(np.concatenate((self.core, outside))[:CORE_SIZE])
        found = _look(weights, design, self.mean, self.loose, self.place, self.covariance)
        return Look(*found, weights, design)

    def absorb(self, look: Look, surprises: Sequence[float], noises: Sequence[float]) -> None:
        """Kalman's update: each sum was measured this far from its mean, with this much variance."""
        state = self.mean, self.loose, self.exposure, self.core, self.covariance
        _absorb(
            look.covariance,
            look.gains,
            look.weights,
            look.design,
            np.array(surprises),
            np.array(noises),
            *state,
        )

    def evidence(self, weights: Ints) -> tuple[Floats, Floats]:
        """What the runs alone say of each weight: a precision, and the precision times the estimate."""
        precision = 1 / self.variances()[weights]
        return np.maximum(precision - 1 / self.prior[weights], 0), self.mean[weights] * precision

    def support(self, weights: Ints) -> float:
        """The log of the Bayes factor for these weights against their all being zero (Savage–Dickey)."""
        places = self.place[weights]
        outside, inside = weights[places < 0], places[places >= 0]
        covariance, mean = self.covariance[np.ix_(inside, inside)], self.mean[self.core[inside]]
        distance = mean.dot(np.linalg.solve(covariance, mean))
        distance += (self.mean[outside] ** 2 / self.loose[outside]).sum()
        volume = np.linalg.slogdet(covariance)[1] + np.log(self.loose[outside]).sum()
        return float(distance + volume - np.log(self.prior[weights]).sum()) / 2

    def reweigh(self, prior: Floats, keep: float) -> None:
        """Put the same evidence, faded to the share `keep`, under another prior."""
        change = 1 / prior - keep / self.prior
        core = self.core
        system = self.covariance * change[core]
        system.flat[:: len(core) + 1] += keep
        solved = np.linalg.solve(system, np.column_stack((self.covariance, keep * self.mean[core])))
        shrink = 1 / (keep + self.loose * change)
        self.loose *= shrink
        self.mean *= keep * shrink
        self.mean[core] = solved[:, -1]
        self.covariance = (solved[:, :-1] + solved[:, :-1].T) / 2
        self.prior = prior
        self.exposure *= keep

    def relax(self, weights: Ints, keep: float) -> None:
        """Let the weights wander back towards their prior, as in an Ornstein–Uhlenbeck process."""
        factor = np.ones(len(self.mean))
        factor[weights] = keep
        renewed = (1 - factor * factor) * self.prior
        self.mean *= factor
        self.loose = self.loose * factor * factor + renewed
        self.loose[self.core] = 0
        inside = factor[self.core]
        self.covariance *= inside[:, None] * inside
        self.covariance.flat[:: len(inside) + 1] += renewed[self.core]

    def unsettle(self, weight: int, shift: float, variance: float) -> None:
        """Move a weight, and raise its prior variance to at least `variance`."""
        added = max(variance - self.prior[weight], 0)
        self.mean[weight] += shift
        self.prior[weight] += added
        if (place := self.place[weight]) < 0:
            self.loose[weight] += added
        else:
            self.covariance[place, place] += added

    def choose_core(self) -> None:
        if len(self.core) < CORE_SIZE:
            return
        merit = self.prior * self.exposure
        merit[self.core] = merit[self.core] * TENURE + 1e-9
        chosen = np.argpartition(merit, -CORE_SIZE)[-CORE_SIZE:]
        if (self.place[chosen] < 0).any():
            self._set_core(np.sort(chosen))

    def reset(self, weights: Ints, prior: Floats | float) -> None:
        """Forget all about the weights."""
        if (self.place[weights] >= 0).any():
            self._set_core(np.setdiff1d(self.core, weights))
        self.mean[weights] = self.exposure[weights] = 0
        self.prior[weights] = self.loose[weights] = prior

    def spread_out(self, positions: Ints, size: int) -> None:
        """Make room for more weights. The present ones move to `positions`."""
        for name, blank in (("mean", 0), ("prior", 1), ("loose", 1), ("exposure", 0), ("place", -1)):
            old = getattr(self, name)
            new = np.full(size, blank, old.dtype)
            new[positions] = old
            setattr(self, name, new)
        self.core = positions[self.core]

    def _set_core(self, core: Ints) -> None:
        places = self.place[core]
        stays = places >= 0
        padded = np.zeros((len(self.core) + 1,) * 2)
        padded[:-1, :-1] = self.covariance
        covariance = padded.take(places, 0).take(places, 1)
        covariance.flat[:: len(core) + 1] += np.where(stays, 0, self.loose[core])
        self.loose[self.core] = self.covariance.diagonal()
        self.place[self.core] = -1
        self.loose[core] = 0
        self.place[core] = np.arange(len(core))
        self.core, self.covariance = core, covariance


@kernel
def _look(
    weights: Ints, design: Floats, mean: Floats, loose: Floats, place: NDArray[np.int8], covariance: Floats
) -> tuple[Floats, Floats, Floats]:
    sums, size = len(design), len(covariance)
    means, between, gains = np.zeros(sums), np.zeros((sums, sums)), np.zeros((sums, size + len(weights)))
    for one in range(sums):
        used = np.nonzero(design[one])[0]
        for at in used:
            weight, value = weights[at], design[one, at]
            means[one] += value * mean[weight]
            if place[weight] < 0:
                gains[one, size + at] = value * loose[weight]
            else:
                add_scaled(gains[one, :size], covariance[place[weight]], value)
        for at in used:
            column = size + at if place[weights[at]] < 0 else place[weights[at]]
            add_scaled(between[one, : one + 1], gains[: one + 1, column], design[one, at])
    return means, between, gains


@kernel
def _absorb(
    between: Floats,
    gains: Floats,
    weights: Ints,
    design: Floats,
    surprises: Floats,
    noises: Floats,
    mean: Floats,
    loose: Floats,
    exposure: Floats,
    core: Ints,
    covariance: Floats,
) -> None:
    """One sum at a time, and what each explains is taken out of the later ones."""
    for one in range(len(design)):
        variance = between[one, one] + noises[one]
        for later in range(one + 1, len(design)):
            share = between[later, one] / variance
            surprises[later] -= share * surprises[one]
            add_scaled(gains[later], gains[one], -share)
            add_scaled(between[later:, later], between[later:, one], -share)
        deviation = math.sqrt(variance)
        gain, pull = gains[one] / deviation, surprises[one] / deviation
        subtract_outer(covariance, gain[: len(core)])
        own = gain[len(core) :]
        add_at(mean, core, gain[: len(core)], pull)
        add_at(mean, weights, own, pull)
        add_at(loose, weights, own * own, -1.0)
        add_at(exposure, weights, design[one] * design[one], 1.0)
