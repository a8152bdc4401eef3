"""How failures go together: what a job's failed attempts add to the log-odds of each trial of its next one.

It is a Bayesian logistic regression on top of the model of first attempts. Its effects are:

- hardness: the rarer the failures so far, the worse everything does, and the more quality shows;
- pair: what works just where another fails, or fails along with it, either way round;
- fallback: what does better or worse on hard jobs than its record suggests;
- retry: whether failing again is luck or certain. After another step the input differs, so that counts apart;
- shared steps: those that passed on this job, or were in a path that failed;
- error: what a kind of error means for a retry, and for each other choice.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from trodden_learners.auto.model import LogOdds
from trodden_learners.auto.trials import Trials, culprit
from trodden_learners.core.run import EDGE, Attempt, Floats, Path
from trodden_learners.core.saved import Array, Saved

MAX_CAUSES, MAX_EFFECTS_EACH = 256, 128
MAX_LOG_ODDS = 12.0
# Evidence fades by a factor of e over this many later attempts.
MEMORY, FADE_EVERY = 4000, 128

# The prior mean and variance of the effects that all trials share, in the order below.
SHARED_PRIOR = np.array(
    [(-1.15, 0.45), (0.4, 0.035), (0.0, 0.1), (-1.6, 9.0), (-0.3, 0.3), (1.0, 2.0), (-0.5, 4.0)]
)
HARDNESS, SHARPNESS, DEPTH, RETRY, SHARES_FAILED, SHARES_PASSED, OTHER_INPUT = range(7)
# Each of the others is either slight or large, with these variances; and large with these chances.
SLIGHT, LARGE = 0.03, 3.0
AS_FALLBACK, PAIR, ERROR, ERROR_RETRY = 0.12, 0.06, 0.15, 0.7
# The weight of the bonus for a trial that has seldom followed a failure.
SELDOM_TRIED = 0.03
# The doubt about retries grows with the log of the later attempts, counted in these.
DOUBT_RUNS = 20

# A sort of cause, and then the steps or the error that it is about.
Cause = tuple[str, ...]
# In place of a trial's name: whatever has just failed, and all else.
WHAT_FAILED, ALL_ELSE = (EDGE,), (EDGE, EDGE)


class History(NamedTuple):
    tried: tuple[Attempt, ...] = ()
    # The chance that those attempts had of all failing.
    rarity: float = 1.0

    @property
    def hardness(self) -> float:
        return math.sqrt(-math.log(self.rarity))


class Term(NamedTuple):
    """A cause's effect on each trial by its name; or, given a `name`, one effect on several trials."""

    cause: Cause
    large: float
    scale: float = 1.0
    name: Path | None = None
    applies: Floats | None = None


# Its mean and variance. What its runs alone say, as a precision and that times their estimate. How many
# they are. Its chance of being large, before them.
Effect = tuple[float, float, float, float, float, float]


def effect_of(precision: float, pull: float, runs: float, large: float) -> Effect:
    narrow, wide = SLIGHT / (1 + SLIGHT * precision), LARGE / (1 + LARGE * precision)
    support = math.exp(min(0.5 * pull * pull * (wide - narrow), 30)) * math.sqrt(
        wide / LARGE * SLIGHT / narrow
    )
    variance = narrow + (wide - narrow) * large * support / (large * support + 1 - large)
    return pull * variance, variance, precision, pull, runs, large


@cache
def unseen(large: float) -> Effect:
    return effect_of(0.0, 0.0, 0.0, large)


class JointFailure(Saved):
    stored = {
        "shared": Array(float, "shared effects"),
        "covariance": Array(float, "shared effects", "shared effects"),
        "effects": dict[Cause, dict[Path, Effect]],
        "runs": int,
    }

    def __init__(self) -> None:
        self.shared, self.covariance = SHARED_PRIOR[:, 0].copy(), np.diag(SHARED_PRIOR[:, 1])
        # Those used longest ago come first.
        self.effects: dict[Cause, dict[Path, Effect]] = {}
        self.runs = 0

    def odds(self, trials: Trials, history: History, explores: bool = False) -> LogOdds:
        """What all trials share is left out of the variance, since it cannot change which is best.

        With `explores`, variances are widened where a few runs may have misled, or none has been made.
        """
        columns = _shared_columns(trials, history)
        doubt = 1 + explores * math.log1p(self.runs / DOUBT_RUNS)
        centre = trials.odds.centre + self.shared.dot(columns)
        variance = trials.odds.variance * (1 + history.hardness * self.shared.item(SHARPNESS)) ** 2
        variance += doubt * self.covariance.item(RETRY, RETRY) * (columns[RETRY] == 1)
        tries = np.ones(len(centre))
        # An error that has not been seen before may never be seen again, so it is no reason to explore.
        errors = (term for term in _error_terms(trials, history.tried) if term.cause in self.effects)
        for term in (*_terms(history), *errors):
            if term.name is not None and term.applies is not None:
                mean, own, *_ = self._effect(term, term.name)
                centre += mean * term.applies
                variance += (doubt if term.name == WHAT_FAILED else 1) * own * term.applies
                continue
            if term.cause not in trials.effects:
                trials.effects[term.cause] = self._on_each(trials, term)
            means, variances, runs = trials.effects[term.cause]
            centre += term.scale * means
            variance += term.scale**2 * variances
            if term.cause[0] == "after":
                tries += runs
        if explores:
            # What is poor on the whole may be just the thing after this failure, which no regression expects.
            visits = trials.runs * history.rarity / max(len(centre), 1)
            bonus = np.minimum(np.sqrt(SELDOM_TRIED * np.log1p(visits / tries) / tries), 0.9)
            raised = np.log((1 + bonus * np.exp(np.minimum(-centre, MAX_LOG_ODDS))) / (1 - bonus))
            variance = np.maximum(variance, raised * raised * (columns[RETRY] == 0))
        return LogOdds(centre, variance)

    def _effect(self, term: Term, name: Path) -> Effect:
        return self.effects.get(term.cause, {}).get(name) or unseen(term.large)

    def _on_each(self, trials: Trials, term: Term) -> Floats:
        """The effect's mean, variance and runs."""
        found, positions = np.zeros((3, len(trials.names.all))), trials.names.positions
        found[1] = unseen(term.large)[1]
        for name, (mean, variance, _, _, runs, _) in self.effects.get(term.cause, {}).items():
            for position in positions.get(name, ()):
                found[:, position] = mean, variance, runs
        return found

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
            terms = [(term, name) for term in _terms(history)]
            centre, variance, surprise, information = self._update(terms, centre, common, worked)
            self.shared += gains * surprise
            self.covariance -= np.outer(gains, gains) * information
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
        effects = [self._effect(term, name) for term, name in terms]
        for (term, _), (mean, own, *_) in zip(terms, effects, strict=True):
            centre, variance = centre + term.scale * mean, variance + term.scale**2 * own
        slope = 1 / math.sqrt(1 + math.pi / 8 * variance)
        chance = 1 / (1 + math.exp(-max(min(centre * slope, MAX_LOG_ODDS), -MAX_LOG_ODDS)))
        surprise, information = slope * (worked - chance), slope * slope * chance * (1 - chance)
        for (term, name), (mean, own, precision, pull, runs, large) in zip(terms, effects, strict=True):
            left = 1 - term.scale**2 * own * information
            gained = term.scale**2 * information / left
            effect = effect_of(
                precision + gained, pull + mean * gained + term.scale * surprise / left, runs + 1, large
            )
            self._keep(term.cause, name, effect)
            if term.cause[0] == "after":
                self._keep(("after", *name), term.cause[1:], effect)
        return centre, variance, surprise, information

    def _keep(self, cause: Cause, name: Path, effect: Effect) -> None:
        known = self.effects[cause] = self.effects.pop(cause, {})
        known.pop(name, None)
        known[name] = effect
        if len(known) > MAX_EFFECTS_EACH:
            del known[next(iter(known))]
        if len(self.effects) > MAX_CAUSES:
            del self.effects[next(iter(self.effects))]

    def _fade(self, keep: float) -> None:
        (means, variances), kept = SHARED_PRIOR.T, keep * np.linalg.inv(self.covariance)
        self.covariance = np.linalg.inv(kept + np.diag((1 - keep) / variances))
        self.shared = self.covariance.dot(kept.dot(self.shared) + (1 - keep) * means / variances)
        for known in self.effects.values():
            for name, (_, _, precision, pull, runs, large) in known.items():
                known[name] = effect_of(keep * precision, keep * pull, keep * runs, large)


def _shared_columns(trials: Trials, history: History) -> Floats:
    names, columns = trials.names, np.zeros((len(SHARED_PRIOR), len(trials.names.all)))
    # The rarer the failures, the harder the job; and the harder the job, the more a trial's quality shows.
    columns[HARDNESS] = history.hardness
    columns[SHARPNESS] = history.hardness * trials.odds.centre
    columns[DEPTH] = math.log2(len(history.tried))
    failed, passed = columns[SHARES_FAILED], columns[SHARES_PASSED]
    for attempt in history.tried:
        np.maximum(failed, names.among(culprit(attempt)), out=failed)
        if attempt.failed_at:
            np.maximum(passed, names.among(attempt.path[: attempt.failed_at]), out=passed)
    for attempt in history.tried:
        for position in names.positions.get(culprit(attempt), ()):
            failed[position] = passed[position] = 0
            columns[OTHER_INPUT, position] = 1
    for attempt in history.tried:
        for position in names.retries(attempt):
            columns[OTHER_INPUT, position] = 0
            columns[RETRY, position] += 1
    return columns


def _terms(history: History) -> Iterator[Term]:
    yield Term(("later",), AS_FALLBACK)
    failed = dict.fromkeys(map(culprit, history.tried))
    for name in failed:
        # A rare failure says more, which makes one effect fit a pair either way round. Several overlap.
        yield Term(("after", *name), PAIR, history.hardness / math.sqrt(len(failed)))


def _error_terms(trials: Trials, tried: tuple[Attempt, ...]) -> Iterator[Term]:
    """An error counts as a whole, and by the name that begins it, as in "TimeoutError: …"."""
    latest = {attempt._replace(error=None): attempt.error for attempt in tried if attempt.error}
    failed: dict[str, Floats] = {}
    for attempt, error in latest.items():
        for kind in dict.fromkeys([error.partition(":")[0], error]):
            if kind not in failed:
                failed[kind] = np.zeros(len(trials.names.all))
            failed[kind][trials.names.retries(attempt)] = 1
    for kind, retries in failed.items():
        yield Term(("error", kind), ERROR_RETRY, name=WHAT_FAILED, applies=retries)
        yield Term(("error", kind), ERROR, name=ALL_ELSE, applies=1 - retries)
        yield Term(("error", kind), ERROR)
