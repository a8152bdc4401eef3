"""How large each group of effects is in this task, judged from the task's own runs (empirical Bayes)."""

import numpy as np

from trodden_learners.core.run import Floats, Ints

# The variances that one effect may have, in log-odds.
SCALES = np.array([1e-4, 0.05, 0.25, 1.0, 4.0])
# What a group may be like, as the shares of its effects at each scale.
PATTERNS = np.array(
    [
        [1.00, 0.00, 0.00, 0.00, 0.00],  # none matters
        [0.97, 0.00, 0.00, 0.02, 0.01],  # a rare one is large
        [0.80, 0.00, 0.05, 0.10, 0.05],  # some are large
        [0.00, 0.98, 0.01, 0.01, 0.00],  # all are small
        [0.00, 0.00, 0.95, 0.04, 0.01],  # all are middling
        [0.00, 0.00, 0.00, 0.97, 0.03],  # all are large
        [0.00, 0.00, 0.00, 0.40, 0.60],  # all are huge
    ]
)

# The chance of each pattern before any run, for each sort of group.
LEVEL = np.array([0, 0, 0, 0, 0, 0, 1.0])
STEPS = np.array([0, 0, 0.02, 0.08, 0.4, 0.45, 0.05])
PAIRS = np.array([0.5, 0.25, 0.1, 0.1, 0.04, 0.01, 0])
PATHS = np.array([0.6, 0, 0, 0.3, 0.1, 0, 0])
LATELY = np.array([0.97, 0.01, 0, 0.015, 0.005, 0, 0])
CONTEXT = np.array([0, 0.05, 0.13, 0.15, 0.35, 0.29, 0.03])


def for_context(chance: float) -> Floats:
    """The chances of the patterns, for a key that matters with this chance."""
    chances: Floats = CONTEXT * chance
    chances[0] = 1 - chance
    return chances


def shrink(precision: Floats, pull: Floats, groups: Ints, expected: Floats) -> tuple[Floats, Floats]:
    """The prior variance for each effect, and for an effect of each group that has not been seen.

    `precision` and `pull` are the evidence on each effect. `expected` has a row for each group, with the
    chances of the patterns.
    """
    spread = 1 + SCALES[:, None] * precision
    fit = SCALES[:, None] * (0.5 * pull * pull) / spread
    fit = np.exp(np.maximum(fit - fit[-1], -200)) / np.sqrt(spread)
    by_pattern = np.log(PATTERNS.dot(fit))
    logs = np.array([np.bincount(groups, row, len(expected)) for row in by_pattern])
    logs = logs + np.log(expected.T + 1e-300)
    chances = np.exp(logs - logs.max(0))
    chances /= chances.sum(0)
    shares = PATTERNS.T.dot(chances)
    fit *= shares.take(groups, 1)
    return SCALES.dot(fit) / fit.sum(0), SCALES.dot(shares)
