"""From forecasts to the chance of each path."""

import math

import numpy as np

from trodden_learners.auto.model import Forecast, logistic
from trodden_learners.core.run import Floats

HOPE, HOPE_GROWTH = 1.2, 0.2
SOFTNESS = 0.15
SPARE = 0.01


def hope(runs: int) -> float:
    """How many standard deviations of benefit of the doubt. A task that has lasted is likely to last."""
    return max(HOPE + HOPE_GROWTH * math.log((runs + 100) / 600), 0.1)


def chances_of(forecast: Forecast, penalties: Floats | None, runs: int) -> Floats:
    deviation = np.sqrt(forecast.variance)
    z = hope(runs)
    hoped = logistic(forecast.centre + z * deviation)
    spread = (hoped - logistic(forecast.centre)) / z + 1e-6
    if penalties is not None:
        hoped -= penalties
    best = hoped.argmax()
    behind = (hoped[best] - hoped) / np.hypot(spread, spread[best])
    behind *= behind
    chances: Floats = np.exp(behind * (-0.5 / SOFTNESS**2))
    plausible = np.exp(behind * -0.125)
    chances *= (1 - SPARE) / chances.sum()
    chances += plausible * (SPARE / plausible.sum())
    return chances
