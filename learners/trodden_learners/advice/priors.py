"""How much each sort of feature is expected to matter, in log odds. A model reads no sort that it gives 0."""

from typing import NamedTuple


class Spreads(NamedTuple):
    # To the chance of a run that goes on, and of one that finishes now.
    going_on: float
    finishing: float
    # To which step is taken, and to what that step does for the run.
    habit: float
    effect: float


# fmt: off
SPREADS = {
    "always":            Spreads(1.5,  1.5, 0.15, 0.13),
    "context":           Spreads(0.5,  0.5, 0.15, 0.1),
    "number":            Spreads(0.3,  0.3, 0.15, 0.1),
    "topic":             Spreads(0.1,  0.1, 0,    0.1),
    "text":              Spreads(0,    0,   0.7,  0),
    "steps":             Spreads(0.2,  0.3, 0.15, 0),
    "failures":          Spreads(0.2,  0,   0,    0),
    "streak":            Spreads(0.2,  0,   0.05, 0.07),
    "repeats":           Spreads(0.2,  0,   0.1,  0.07),
    "trend":             Spreads(0.4,  0.4, 0,    0),
    "loops":             Spreads(0.3,  0,   0,    0),
    "last step":         Spreads(0,    0,   0.15, 0.2),
    "last":              Spreads(0.3,  1.5, 0.25, 0.33),
    "last two":          Spreads(0,    0.7, 0.25, 0.2),
    "last three":        Spreads(0,    0,   0.15, 0),
    "last worked":       Spreads(0,    0,   0.1,  0.26),
    "last, how often":   Spreads(0,    0,   0.1,  0),
    "result":            Spreads(0.25, 0.7, 0.25, 0.2),
    "calls":             Spreads(0.15, 0,   0.1,  0),
    "failures of":       Spreads(0.3,  0.3, 0.05, 0),
    "error":             Spreads(0.3,  0.5, 0.1,  0.39),
    "exact error":       Spreads(0,    0,   0.05, 0),
    "error and last":    Spreads(0,    0,   0.15, 0.39),
    "context and last":  Spreads(0.2,  0,   0.1,  0.2),
    "context and steps": Spreads(0.15, 0,   0.1,  0),
    "context and trend": Spreads(0.2,  0,   0,    0),
}
# fmt: on

GOING_ON, FINISHING, HABIT, EFFECT = (
    {sort: spreads[model] for sort, spreads in SPREADS.items() if spreads[model]} for model in range(4)
)
