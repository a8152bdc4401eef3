"""How far a neighbour is trusted, and the weights that follow."""

import math
from collections.abc import Mapping

import numpy as np

from trodden_learners.auto.model import logistic
from trodden_learners.core.run import Floats

# Naming a task is a reason to trust it. FIRMNESS is the curvature of the loss that holds trust there.
FIRST_TRUST, FIRMNESS = 0.85, 3.0
# No task's weights add up to more, which bounds the spectral radius of any graph.
MOST_WEIGHT = 0.95
MOST_STEPS, LONGEST_STEP, CLOSE_ENOUGH = 30, 0.5, 1e-4
LEAST_LOG_LIKENESS = -14.0


def fit_trust(alone: Floats, gaps: Floats, rewards: Floats) -> float:
    """The trust in [0, 1] at which `alone + trust × gaps`, in log-odds, best predicts the rewards.

    Projected gradient descent on the log loss, with steps scaled by its curvature. The loss is convex, so
    the result depends on the runs and not on when they were looked at.
    """
    trust = FIRST_TRUST
    for turn in range(MOST_STEPS):
        chances = logistic(alone + trust * gaps)
        slope = (chances - rewards).dot(gaps) + FIRMNESS * (trust - FIRST_TRUST)
        curvature = (chances * (1 - chances)).dot(gaps * gaps) + FIRMNESS
        longest = LONGEST_STEP / (1 + turn)
        step = min(max(float(slope / curvature), -longest), longest)
        before, trust = trust, min(max(trust - step, 0.0), 1.0)
        if abs(trust - before) < CLOSE_ENOUGH:
            break
    return trust


def likeness_of(alone: Floats, gaps: Floats, rewards: Floats) -> float:
    """The likelihood of the rewards if the neighbour is as like as first thought, over that without it.

    Some share of even an unrelated forecast steadies a short record, so trust alone stays too high. This is
    at most 1, and so only ever adds variance.
    """
    drawn = FIRST_TRUST * gaps
    gain = rewards.dot(drawn) - (np.logaddexp(0, alone + drawn) - np.logaddexp(0, alone)).sum()
    return math.exp(min(max(float(gain), LEAST_LOG_LIKENESS), 0.0))


def weights_of(trusts: Mapping[str, float]) -> dict[str, float]:
    """Neighbours share one allowance, so ten that agree weigh no more than one."""
    scale = MOST_WEIGHT / max(sum(trusts.values()), 1.0)
    return {name: trust * scale for name, trust in trusts.items()}


def spectral_radius(weights: Mapping[str, Mapping[str, float]]) -> float:
    """Of the matrix whose row for each task has the weights of its links. It is 0 without a ring."""
    # A task that listens to nobody is in no ring.
    place = {name: at for at, name in enumerate(weights)}
    matrix = np.zeros((len(place), len(place)))
    for name, row in weights.items():
        for other in row.keys() & place.keys():
            matrix[place[name], place[other]] = row[other]
    return float(np.abs(np.linalg.eigvals(matrix)).max(initial=0.0))
