"""How failures go together: what a job's failed attempts add to the log-odds of each trial of its next one.

It is a Bayesian logistic regression on top of the model of first attempts. docs/jobs.md lists the effects.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trodden_learners.auto.model import LogOdds
from trodden_learners.auto.trials import Trials
from trodden_learners.core.run import EDGE, Attempt, Floats, Path
from trodden_learners.core.saved import Array, Saved

MAX_CAUSES, MAX_EFFECTS_EACH = 256, 128
MAX_LOG_ODDS = 12.0
# Evidence fades by a factor of e over this many later attempts.
MEMORY, FADE_EVERY = 4000, 128

# The prior mean and variance of the effects that all trials share, in the order of `_shared_columns`.
SHARED_PRIOR = np.array([(-1.3, 0.5), (0.25, 0.03), (0.0, 0.1), (-2.0, 9.0), (-0.3, 0.3), (1.0, 2.0)])
RETRY = 3
# The prior variances of the others, whose means are zero.
AS_FALLBACK, PAIR, OWN_RETRY, ERROR, ERROR_RETRY = 0.3, 0.1, 1.0, 0.7, 3.0
THIRD = 0.8
TB = 2.0

# A sort of cause, and then the steps or the error that it is about.
Cause = tuple[str, ...]
# In place of a trial's name: whatever has just failed, and all else.
WHAT_FAILED, ALL_ELSE = (EDGE,), (EDGE, EDGE)


class History(NamedTuple):
    tried: tuple[Attempt, ...] = ()
    # The chance that those attempts had of all failing.
    rarity: float = 1.0


class Term(NamedTuple):
    """A cause's effect on each trial by its name; or, given a `name`, one effect on several trials."""

    cause: Cause
    variance: float
    scale: float = 1.0
    name: Path | None = None
    applies: Floats | None = None


def culprit(attempt: Attempt) -> Path:
    """The name of the trial that failed."""
    return attempt.path if attempt.failed_step is None else (attempt.failed_step,)


class JointFailure(Saved):
    stored = {
        "shared": Array(float, "shared effects"),
        "covariance": Array(float, "shared effects", "shared effects"),
        "effects": dict[Cause, dict[Path, tuple[float, float, float]]],
        "runs": int,
    }

    def __init__(self) -> None:
        self.shared, self.covariance = SHARED_PRIOR[:, 0].copy(), np.diag(SHARED_PRIOR[:, 1])
        # Each effect's mean, variance and prior variance. Those used longest ago come first.
        self.effects: dict[Cause, dict[Path, tuple[float, float, float]]] = {}
        self.runs = 0

    def odds(self, trials: Trials, history: History) -> LogOdds:
        """What all trials share is left out of the variance, since it cannot change which is best."""
        columns = _shared_columns(trials, history)
        centre = trials.odds.centre + self.shared.dot(columns)
        variance = TB * trials.odds.variance + self.covariance.item(RETRY, RETRY) * columns[RETRY]
        for term in (*_terms(history.tried), *_error_terms(trials, history.tried)):
            self._add(term, trials, centre, variance)
        return LogOdds(centre, variance)

    def _add(self, term: Term, trials: Trials, centre: Floats, variance: Floats) -> None:
        known, scale = self.effects.get(term.cause, {}), term.scale
        if term.name is not None and term.applies is not None:
            mean, own, _ = known.get(term.name, (0.0, term.variance, 0.0))
            centre += mean * term.applies
            variance += own * term.applies
            return
        variance += scale * scale * term.variance
        positions = trials.names.positions
        for name, (mean, own, _) in known.items():
            for position in positions.get(name, ()):
                centre[position] += scale * mean
                variance[position] += scale * scale * (own - term.variance)

    def learn(self, trials: Trials, history: History, results: dict[int, bool]) -> LogOdds:
        """Take in the results of some trials of one run. Gives the shifts that were expected of them all."""
        expected, columns = self.odds(trials, history), _shared_columns(trials, history)
        blurs = np.zeros(len(expected.centre))
        for position, worked in results.items():
            name, column = trials.names.all[position], columns[:, position]
            gains = self.covariance.dot(column)
            centre = trials.odds.centre.item(position) + float(self.shared.dot(column))
            common = trials.odds.variance.item(position) + float(gains.dot(column))
            # A plan cannot know the errors to come, so the other effects must hold whatever the error.
            terms = [(term, name) for term in _terms(history.tried)]
            centre, variance, pull, precision = self._update(terms, centre, common, worked)
            self.shared += gains * pull
            self.covariance -= np.outer(gains, gains) * precision
            terms = [
                (term, term.name or name)
                for term in _error_terms(trials, history.tried)
                if term.applies is None or term.applies[position]
            ]
            variance = self._update(terms, centre, variance, worked)[1]
            blurs[position] = variance - trials.odds.variance.item(position)
        self.runs += 1
        if self.runs % FADE_EVERY == 0:
            self._fade(math.exp(-FADE_EVERY / MEMORY))
        return LogOdds(expected.centre - trials.odds.centre, blurs)

    def _update(
        self, terms: list[tuple[Term, Path]], centre: float, variance: float, worked: bool
    ) -> tuple[float, float, float, float]:
        """By matching moments. Gives the sum's mean and variance before, and the step for its other parts."""
        effects = [
            self.effects.get(t.cause, {}).get(name, (0.0, t.variance, t.variance)) for t, name in terms
        ]
        for (term, _), (mean, own, _) in zip(terms, effects, strict=True):
            centre, variance = centre + term.scale * mean, variance + term.scale**2 * own
        slope = 1 / math.sqrt(1 + math.pi / 8 * variance)
        chance = 1 / (1 + math.exp(-max(min(centre * slope, MAX_LOG_ODDS), -MAX_LOG_ODDS)))
        pull, precision = slope * (worked - chance), slope * slope * chance * (1 - chance)
        for (term, name), (mean, own, prior) in zip(terms, effects, strict=True):
            gain = term.scale * own
            effect = mean + gain * pull, own - gain * gain * precision, prior
            self._keep(term.cause, name, effect)
            if term.cause[0] == "after":
                self._keep(("after", *name), term.cause[1:], effect)
        return centre, variance, pull, precision

    def _keep(self, cause: Cause, name: Path, effect: tuple[float, float, float]) -> None:
        known = self.effects[cause] = self.effects.pop(cause, {})
        known.pop(name, None)
        known[name] = effect
        if len(known) > MAX_EFFECTS_EACH:
            del known[next(iter(known))]
        if len(self.effects) > MAX_CAUSES:
            del self.effects[next(iter(self.effects))]

    def _fade(self, keep: float) -> None:
        """Each effect wanders back towards its prior, as in an Ornstein–Uhlenbeck process."""
        (means, variances), kept = SHARED_PRIOR.T, keep * keep
        self.shared = means + keep * (self.shared - means)
        self.covariance = kept * self.covariance + np.diag((1 - kept) * variances)
        for known in self.effects.values():
            for name, (mean, variance, prior) in known.items():
                known[name] = keep * mean, kept * variance + (1 - kept) * prior, prior


def _shared_columns(trials: Trials, history: History) -> Floats:
    names, columns = trials.names, np.zeros((len(SHARED_PRIOR), len(trials.names.all)))
    # The rarer the failures, the harder the job; and the harder the job, the more a trial's quality shows.
    columns[0] = hardness = math.sqrt(-math.log(history.rarity))
    columns[1] = hardness * trials.odds.centre
    columns[2] = math.log2(len(history.tried))
    failed, passed = columns[4:]
    for attempt in history.tried:
        np.maximum(failed, names.among(culprit(attempt)), out=failed)
        if attempt.failed_at:
            np.maximum(passed, names.among(attempt.path[: attempt.failed_at]), out=passed)
    for attempt in history.tried:
        for position in names.positions.get(culprit(attempt), ()):
            columns[RETRY:, position] = 1, 0, 0
    return columns


def _terms(tried: tuple[Attempt, ...]) -> Iterator[Term]:
    yield Term(("later",), AS_FALLBACK)
    for name in dict.fromkeys(map(culprit, tried)):
        yield Term(("after", *name), PAIR, THIRD if len(tried) > 1 else 1.0)


def _error_terms(trials: Trials, tried: tuple[Attempt, ...]) -> Iterator[Term]:
    """An error counts as a whole, and by the name that begins it, as in "TimeoutError: …"."""
    latest = {culprit(attempt): attempt.error for attempt in tried if attempt.error}
    failed: dict[str, Floats] = {}
    for name, error in latest.items():
        for kind in dict.fromkeys([error.partition(":")[0], error]):
            if kind not in failed:
                failed[kind] = np.zeros(len(trials.names.all))
            failed[kind][trials.names.positions.get(name, [])] = 1
    for kind, retries in failed.items():
        yield Term(("error", kind), ERROR_RETRY, name=WHAT_FAILED, applies=retries)
        yield Term(("error", kind), ERROR, name=ALL_ELSE, applies=1 - retries)
        yield Term(("error", kind), ERROR)
