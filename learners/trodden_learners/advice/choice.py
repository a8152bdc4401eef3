"""From what is usual and what helps to the chance of each move."""

import numpy as np
import scipy  # It loads each of its parts at first use.

from trodden_learners.advice.chance import LogOdds
from trodden_learners.advice.step_table import softmax
from trodden_learners.core.run import Floats

# Followed advice becomes the habit. A power under 1 keeps that from feeding on itself.
HABIT_POWER = 0.5
# The table overstates its doubt about a difference, so the draw heeds this part of it. A step starts so many
# of those deviations behind, or one that is clearly better would gain too little from it.
DOUBT, SHIFT = 0.35, 0.5
# The most that goes to exploring.
EXPLORATION = 0.25
# Finishing cannot be undone, so it is never explored, and needs these log odds more in its favour.
RELUCTANCE = 1.0
FINISH_SHARPNESS = 1.5
# Until a run has succeeded, there is no telling when to finish.
BLIND_FINISH = 0.05


def among_steps(usual: Floats, effect: Floats, variance: Floats, open_to_trial: Floats) -> Floats:
    """Habit decides while effects are small beside their doubt. A step is explored by its chance of
    beating the favourite."""
    habit = HABIT_POWER * np.log(usual + 1e-12)
    best = (habit + effect / (DOUBT * np.sqrt(2 * variance))).argmax()
    lead = (effect - effect[best]) / np.sqrt(variance + variance[best])
    chances, ahead = softmax(habit + scipy.special.log_ndtr(lead / DOUBT - SHIFT)), scipy.special.ndtr(lead)
    trials = EXPLORATION * ahead * open_to_trial / max(open_to_trial.sum(), 1)
    mixed: Floats = chances * (1 - trials.sum()) + trials
    return mixed


def of_finishing(usual: float, finishing: LogOdds, going_on: LogOdds) -> float:
    gain = (scipy.special.logit(finishing.chances) - scipy.special.logit(going_on.chances)) / np.sqrt(
        finishing.variance + going_on.variance
    )
    return float(
        scipy.special.expit(
            scipy.special.logit(min(max(usual, 1e-6), 1 - 1e-6)) - RELUCTANCE + FINISH_SHARPNESS * gain.item()
        )
    )
