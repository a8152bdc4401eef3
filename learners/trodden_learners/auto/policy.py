"""From forecasts to the chance of each path: a softened upper confidence bound."""

from collections.abc import Callable, Hashable

import numpy as np

from trodden_learners.auto.model import Forecast, logistic
from trodden_learners.core.run import Floats

# A task is expected to go on for as many runs as it has had, and this many more.
HORIZON = 1500
HOPE, LEAST_HOPE = 0.8, 0.2
# These three are in standard deviations of the gap to the favourite.
SOFTNESS, PLAUSIBLE, TIE = 0.05, 2.0, 0.4
# The share kept for plausible alternatives, so that the log can say what they would have earned.
SPARE = 0.01


def chances_of(
    forecast: Forecast,
    penalties: Floats | None,
    runs: int,
    unknowns: float,
    record: Callable[[int], Hashable | None],
) -> Floats:
    """The benefit of the doubt follows MOSS (Audibert and Bubeck, 2009): it grows with the runs to come for
    each thing unknown, and shrinks with the runs that a path's forecast is worth already."""
    centre, variance = forecast
    likely = logistic(centre)
    worth_knowing = (HORIZON + runs) / unknowns * variance * likely * (1 - likely)
    deviations = HOPE * np.sqrt(LEAST_HOPE + np.log1p(worth_knowing))
    hoped = logistic(centre + deviations * np.sqrt(variance))
    spread = (hoped - likely) / deviations + 1e-6
    if penalties is not None:
        hoped -= penalties
    best = hoped.argmax()
    behind = (hoped[best] - hoped) / np.hypot(spread, spread[best])
    behind *= behind
    _level_ties(behind, record)
    chances: Floats = np.exp(behind * (-0.5 / SOFTNESS**2))
    plausible = np.exp(behind * (-0.5 / PLAUSIBLE**2))
    chances *= (1 - SPARE) / chances.sum()
    chances += plausible * (SPARE / plausible.sum())
    return chances


def _level_ties(behind: Floats, record: Callable[[int], Hashable | None]) -> None:
    """The order of runs leaves a trace in the forecasts, which must not part paths with equal records."""
    close = (behind < TIE**2).nonzero()[0].tolist()
    if len(close) > 1:
        ties: dict[Hashable, list[int]] = {}
        for position in close:
            if (key := record(position)) is not None:
                ties.setdefault(key, []).append(position)
        for positions in ties.values():
            if len(positions) > 1:
                behind[positions] = behind[positions].min()
