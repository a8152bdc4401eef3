"""Chances of success with their 95% intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Z95 = 1.959964


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


UNKNOWN = Estimate(0.5, 0.025, 0.975)


def wilson(successes: float, runs: float, z: float = Z95) -> Estimate:
    """Wilson's score interval round Jeffreys' mean, which is never quite 0 or 1."""
    if runs <= 0:
        return UNKNOWN
    rate = min(max(successes / runs, 0.0), 1.0)
    centre = rate + z * z / (2 * runs)
    spread = z * math.sqrt(rate * (1 - rate) / runs + z * z / (4 * runs * runs))
    scale = 1 + z * z / runs
    low, high = max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)
    return Estimate(min(max((successes + 0.5) / (runs + 1), low), high), low, high)


def from_moments(mean: float, variance: float) -> Estimate:
    """The interval of as many runs as would leave this much doubt."""
    if variance <= 0:
        return Estimate(mean, mean, mean)
    runs = max(mean * (1 - mean) / variance - 1, 0.1)
    return wilson(mean * runs, runs)._replace(mean=mean)


def any_of(attempts: Sequence[Estimate]) -> Estimate:
    """The chance that one of these works, each being judged given that those before it failed."""
    miss = square = 1.0
    for mean, low, high in attempts:
        miss *= 1 - mean
        square *= (1 - mean) ** 2 + ((high - low) / (2 * Z95)) ** 2
    mean, low, high = from_moments(1 - miss, square - miss * miss)
    return Estimate(mean, min(max(low, attempts[0].low), mean), max(high, mean))


def chance_ahead(mean: float, variance: float, other_mean: float, other_variance: float) -> float:
    """The chance that one normal quantity exceeds another."""
    return 0.5 * math.erfc((other_mean - mean) / math.sqrt(2 * max(variance + other_variance, 1e-12)))
