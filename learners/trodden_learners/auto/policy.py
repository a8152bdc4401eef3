"""From forecasts to the chance of each path: a softened upper confidence bound."""

from collections.abc import Callable, Hashable

import numpy as np

from trodden_learners.auto.model import LogOdds
from trodden_learners.core.run import Floats

# A task is expected to go on for as many runs as it has had, and this many more.
HORIZON = 1500
BONUS, LEAST_BONUS = 0.8, 0.2
# These three are in standard deviations of the gap to the favourite.
SOFTNESS, PLAUSIBLE, TIE = 0.05, 2.0, 0.4
# The share kept for plausible alternatives, so that the log can say what they would have earned.
SPARE = 0.01


def chances_of(
    forecast: LogOdds,
    penalties: Floats | None,
    runs: int,
    unknowns: float,
    record: Callable[[int], Hashable | None],
) -> Floats:
    """The exploration bonus follows MOSS (Audibert and Bubeck, 2009): it grows with the runs to come for
    each thing unknown, and shrinks with the runs that a path's forecast is worth already."""
    centre, variance = forecast
    # Chances are kept as 2p − 1, the tanh of half the log-odds, which saves a third of the arithmetic.
    half = 0.5 * centre
    likely = np.tanh(half)
    worth_knowing = (HORIZON + runs) / (4 * unknowns) * variance * (1 - likely * likely)
    half_deviations = np.sqrt(LEAST_BONUS + np.log1p(worth_knowing)) * (BONUS / 2)
    upper = np.tanh(half + half_deviations * np.sqrt(variance))
    double_spread = (upper - likely) / half_deviations + 4e-6
    if penalties is not None:
        upper -= 2 * penalties
    best = upper.argmax()
    behind = (upper[best] - upper) / np.hypot(double_spread, double_spread[best])
    behind *= 4 * behind
    _level_ties(behind, record)
    chances: Floats = np.exp(behind * (-0.5 / SOFTNESS**2))
    plausible = np.exp(behind * (-0.5 / PLAUSIBLE**2))
    chances *= (1 - SPARE) / np.add.reduce(chances)
    chances += plausible * (SPARE / np.add.reduce(plausible))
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
