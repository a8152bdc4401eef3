"""From forecasts to the chance of each path: a softened upper confidence bound."""

import math
from collections.abc import Callable, Hashable

import numpy as np

from trodden_learners.auto.model import LogOdds
from trodden_learners.core.kernels import kernel
from trodden_learners.core.run import Floats, Ints

# The runs to come are taken to be in proportion to the runs so far. This is the information, on the scale
# of log-odds, that they will bring for each run so far.
OUTLOOK = 1.6
BONUS, LEAST_BONUS = 0.62, 0.3
# These three are in standard deviations of the gap to the favourite.
SOFTNESS, PLAUSIBLE, TIE = 0.05, 2.0, 0.4
# The share kept for plausible alternatives, so that the log can say what they would have earned.
SPARE = 0.01
# Penalties are compared as if each were this much more, and a variance keeps at least this share.
SLIGHT_PENALTY, LEAST_DOUBT = 0.01, 0.3


def chances_of(
    forecast: LogOdds,
    penalties: Floats | None,
    runs: int,
    unknowns: float,
    record: Callable[[int], Hashable | None],
) -> Floats:
    """The exploration bonus follows MOSS (Audibert and Bubeck, 2009): it grows with the runs to come for
    each thing unknown, and shrinks with the runs that a path's forecast is worth already."""
    charged = np.zeros(len(forecast.centre)) if penalties is None else penalties
    behind, close = _gaps(*forecast, charged, OUTLOOK * runs / unknowns)
    if len(close) > 1:
        _level_ties(behind, close.tolist(), record)
    return softened(behind)


def thrifty(forecast: LogOdds, penalties: Floats) -> LogOdds:
    """A goal is judged by what is spent, so paths dearer than the mean are explored less."""
    cheapness = (penalties.mean() + SLIGHT_PENALTY) / (penalties + SLIGHT_PENALTY)
    return LogOdds(forecast.centre, forecast.variance * cheapness.clip(LEAST_DOUBT, 1))


@kernel
def _gaps(centres: Floats, variances: Floats, penalties: Floats, information: float) -> tuple[Floats, Ints]:
    """How many standard deviations each upper bound is behind the best, squared; and which are close."""

    def logistic(log_odds: float) -> float:
        return 1 / (1 + math.exp(min(-log_odds, 700.0)))

    uppers, spreads, best = np.zeros(len(centres)), np.zeros(len(centres)), 0
    for at in range(len(centres)):
        likely = logistic(centres[at])
        deviations = BONUS * math.sqrt(LEAST_BONUS + math.log(1 + information * variances[at]))
        upper = logistic(centres[at] + deviations * math.sqrt(variances[at]))
        uppers[at], spreads[at] = upper - penalties[at], (upper - likely) / deviations + 1e-6
        if uppers[at] > uppers[best]:
            best = at
    behind = np.zeros(len(centres))
    for at in range(len(centres)):
        gap = uppers[best] - uppers[at]
        behind[at] = gap * gap / (spreads[at] * spreads[at] + spreads[best] * spreads[best])
    return behind, np.nonzero(behind < TIE * TIE)[0]


@kernel
def softened(behind: Floats) -> Floats:
    chances, plausible = np.zeros(len(behind)), np.zeros(len(behind))
    all_chances = all_plausible = 0.0
    for at in range(len(behind)):
        # The limit spares the slow path that the processor takes for numbers that underflow.
        sharp = behind[at] / (2 * SOFTNESS * SOFTNESS)
        chances[at] = math.exp(-sharp) if sharp < 700 else 0.0
        plausible[at] = math.exp(-behind[at] / (2 * PLAUSIBLE * PLAUSIBLE))
        all_chances, all_plausible = all_chances + chances[at], all_plausible + plausible[at]
    for at in range(len(behind)):
        chances[at] = (1 - SPARE) * chances[at] / all_chances + SPARE * plausible[at] / all_plausible
    return chances


def _level_ties(behind: Floats, close: list[int], record: Callable[[int], Hashable | None]) -> None:
    """The order of runs leaves a trace in the forecasts, which must not part paths with equal records."""
    ties: dict[Hashable, list[int]] = {}
    for position in close:
        if (key := record(position)) is not None:
            ties.setdefault(key, []).append(position)
    for positions in ties.values():
        if len(positions) > 1:
            behind[positions] = behind[positions].min()
