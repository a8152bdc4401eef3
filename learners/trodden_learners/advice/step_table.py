"""What runs do next in each state, and what difference it makes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy  # It loads each of its parts at first use.
from numpy.typing import NDArray

from trodden_learners.advice.priors import EFFECT, HABIT
from trodden_learners.advice.states import States
from trodden_learners.advice.vocabulary import Vocabulary
from trodden_learners.core.arrays import room_for
from trodden_learners.core.run import EDGE, Floats, Ints
from trodden_learners.core.saved import Array, Saved

MAX_FEATURES, MAX_STEPS = 2048, 256
# The layers of the table: the habits of all runs and of successful ones, and the steps' effects.
TAKEN, USUAL, HELPS = range(3)
# The column of finishing.
FINISH = 0
# Each run fades the evidence about its features by this much, so that learning never stops.
FADE = 0.998
_SORTS = HABIT.keys() | EFFECT.keys()

Layer = NDArray[np.float32]


class Forecast(NamedTuple):
    """In one state, for each of the table's steps."""

    taken: Floats
    usual: Floats
    # What it adds to the log odds of success, against the steps that runs take there.
    effect: Floats
    variance: Floats
    # That of a step which no run has taken.
    prior_variance: float


class StepTable(Saved):
    """Three linear models, each with a weight for every pair of a feature and a step.

    Habits are softmax regressions, by AdaGrad. Effects are fitted by Robinson's (1988) partialling out: how
    much better a run did than its state promised, against how far its step was from the habit there. So a
    step is not blamed for the trouble that it is taken in, and where all runs do the same nothing is learned.
    """

    stored = {
        "features": Vocabulary,
        "steps": Vocabulary,
        "weights": Array(np.float32, "layers", "features", "steps"),
        "evidence": Array(np.float32, "layers", "features", "steps"),
    }

    def __init__(self) -> None:
        self.features, self.steps = Vocabulary(MAX_FEATURES), Vocabulary(MAX_STEPS)
        self.weights: Layer = np.zeros((3, 0, 0), np.float32)
        self.evidence = self.weights.copy()
        self._admit_steps([])

    @property
    def names(self) -> list[str]:
        """By column."""
        return [name for (name,) in self.steps.names]

    def endings(self, states: States) -> Floats:
        """For each state, the share of runs that end there."""
        states = states.only(HABIT)
        places = self.features.find(states.features)
        weights = self.weights[TAKEN, places[places >= 0], : len(self.steps)]
        return softmax(states.values[:, places >= 0].dot(weights))[:, FINISH]

    def forecast(self, state: States) -> Forecast:
        state = state.only(_SORTS)
        places, count = self.features.find(state.features), len(self.steps)
        known, prior = places >= 0, _spreads(EFFECT, state) ** 2
        values, places = state.values[0], places[known]
        taken, usual, effect = values[known] @ self.weights[:, places, :count]
        variances = _posterior(prior[known], self.evidence[HELPS, places, :count])
        variance = (values[known] ** 2).dot(variances) + (values[~known] ** 2).dot(prior[~known])
        if count > 1:
            effect -= softmax(taken[1:]).dot(effect[1:])
        return Forecast(softmax(taken), softmax(usual), effect, variance, (values**2).dot(prior))

    def learn(
        self, states: States, names: Sequence[str], success: bool, chances: Floats, returns: Floats
    ) -> None:
        """In each state, the run took the step of that name. The states in which it went on come first:
        for those, `chances` is what the state promised, and `returns` what came of it."""
        columns, states = self._admit_steps(names), states.rows(slice(len(names))).only(_SORTS)
        places, new = self.features.admit(states.features)
        self._grow()
        if new:
            self.weights[:, places[new]] = self.evidence[:, places[new]] = 0
        known, count = places >= 0, len(self.steps)
        # A step that found no room teaches nothing.
        values, places = states.values[:, known] * (columns >= 0)[:, None], places[known]
        did = (columns[:, None] == np.arange(count)).astype(float)
        weights, evidence = self.weights[:, places, :count], FADE * self.evidence[:, places, :count]

        if (going := len(returns)) and count > 2:
            surprises = did[:going, 1:] - softmax(values[:going].dot(weights[TAKEN, :, 1:]))
            prior = _spreads(EFFECT, states)[known] ** 2
            layer = weights[HELPS, :, 1:], evidence[HELPS, :, 1:]
            _learn_effects(*layer, prior, values[:going], surprises, chances, returns)
        rates = _spreads(HABIT, states)[known, None]
        for habit in (TAKEN, USUAL) if success else (TAKEN,):
            gradient = values.T.dot(did - softmax(values.dot(weights[habit])))
            evidence[habit] += gradient**2
            weights[habit] += rates * gradient / np.sqrt(1 + evidence[habit])
        self.weights[:, places, :count], self.evidence[:, places, :count] = weights, evidence

    def _admit_steps(self, names: Sequence[str]) -> Ints:
        steps = [(name,) for name in names]
        columns, new = self.steps.admit(list(dict.fromkeys([(EDGE,), *steps])))
        self._grow()
        if new:
            self.weights[:, :, columns[new]] = self.evidence[:, :, columns[new]] = 0
        return self.steps.find(steps)

    def _grow(self) -> None:
        _, rows, columns = self.weights.shape
        if len(self.features) > rows or len(self.steps) > columns:
            more_rows = min(room_for(len(self.features), rows), MAX_FEATURES) - rows
            more_columns = min(room_for(len(self.steps), columns), MAX_STEPS) - columns
            padding = ((0, 0), (0, more_rows), (0, more_columns))
            self.weights, self.evidence = np.pad(self.weights, padding), np.pad(self.evidence, padding)


def _learn_effects(
    weights: Layer,
    evidence: Layer,
    prior: Floats,
    values: Floats,
    surprises: Floats,
    chances: Floats,
    returns: Floats,
) -> None:
    """A Kalman step that keeps only variances, in place."""
    squares = values**2
    expected = scipy.special.expit(scipy.special.logit(chances) + np.vecdot(values.dot(weights), surprises))
    slopes = expected * (1 - expected)
    damping = 1 / (1 + slopes * np.vecdot(squares.dot(_posterior(prior, evidence)), surprises**2))
    evidence += (prior > 0)[:, None] * squares.T.dot(surprises**2 * (slopes * damping)[:, None])
    weights += _posterior(prior, evidence) * values.T.dot(
        surprises * ((returns - expected) * damping)[:, None]
    )


def _posterior(prior: Floats, evidence: Layer) -> Floats:
    return prior[:, None] / (1 + prior[:, None] * evidence)


def _spreads(by_sort: Mapping[str, float], states: States) -> Floats:
    return np.array([by_sort.get(feature[0], 0.0) for feature in states.features])


def softmax(scores: Floats) -> Floats:
    """SciPy's takes several times as long on so few numbers."""
    shares: Floats = np.exp(scores - scores.max(-1, keepdims=True))
    shares /= shares.sum(-1, keepdims=True)
    return shares
