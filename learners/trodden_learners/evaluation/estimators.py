"""From a policy's chances to its value: IPS, self-normalised IPS, doubly robust, and a verdict.

Dudík, Langford and Li (2011) give the doubly robust estimator; Kish (1965), the effective number of runs.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from trodden_learners.core.intervals import Z95, Estimate
from trodden_learners.core.run import Floats
from trodden_learners.evaluation.logbook import MEASURES, Logbook
from trodden_learners.evaluation.outcome_model import OutcomeModel
from trodden_learners.evaluation.policies import Play

MIN_ROWS = 30
MIN_WEIGHTED_RUNS = 20
MIN_MODELLED_RUNS = 5
# A wider interval, as a part of the measure's range, says nothing, unless all of it is below the log.
MAX_WIDTH = 0.8
# The weights average 1 if the log gave a chance to all that the policy does. Below this, it may not have.
MIN_MEAN_WEIGHT = 0.9
# A learner shuns a path where it expects less of it, maybe for reasons that the model lacks. So in the runs
# that the log does not cover, value and success may be lower by this part.
SHUNNED = 0.25
# Wider than the usual 1.96, since a linear model on a few indicators is never quite right.
MODEL_Z = 2.25
EARNINGS = np.array([measure != "cost" for measure in MEASURES])
# Squares of larger weights would overflow.
MAX_WEIGHT = 1e100


class WeightSummary(NamedTuple):
    effective_runs: float
    mean: float
    largest: float


class Assessment(NamedTuple):
    """Each estimate is by measure. `best` and `method` are None where the evidence is too thin."""

    runs: int
    effective_runs: float
    weights: WeightSummary
    # What the log itself earned in the same runs.
    logged: dict[str, float]
    method: Literal["doubly_robust", "model"] | None = None
    best: dict[str, Estimate] | None = None
    ips: dict[str, Estimate] | None = None
    snips: dict[str, Estimate] | None = None
    dr: dict[str, Estimate] | None = None


def judge(book: Logbook, model: OutcomeModel, play: Play) -> Assessment:
    runs, earned = len(play.rows), book.scaled[play.rows]
    means = book.floors + book.spans * earned.sum(axis=0) / max(runs, 1)
    logged = dict(zip(MEASURES, means.tolist(), strict=True))
    weight = play.chances / np.maximum(book.probabilities[play.rows], 1 / MAX_WEIGHT)
    squares = float(weight @ weight)
    if not squares:
        return Assessment(runs, 0.0, WeightSummary(0.0, 0.0, 0.0), logged)
    weights = WeightSummary(float(weight.sum()) ** 2 / squares, float(weight.mean()), float(weight.max()))
    column = weight[:, None]
    predicted = model.predict(play.exposure)
    normalised = weight @ earned / weight.sum()
    scatter = weight @ (earned - normalised) ** 2 / weight.sum()
    # The share of the policy's runs of which the log clearly holds no sample.
    unseen = max(1 - weights.mean - 2 * float(weight.std()) / math.sqrt(runs), 0.0)

    def estimate(mean: Floats, errors: Floats) -> Floats:
        """The normal interval, widened to what the effective runs allow, and by what was not seen."""
        reach = Z95 * np.sqrt((errors**2).sum(axis=0))
        low, high = _few_runs(
            mean.clip(0, 1), scatter, weights.effective_runs, _ends(book, earned[weight > 0])
        )
        low, high = np.minimum(mean - reach, low), np.maximum(mean + reach, high)
        return np.array([mean, low - unseen * normalised, high + unseen * (1 - normalised)])

    terms, corrections = column * earned, column * model.errors[play.rows]
    ips = estimate(terms.mean(axis=0), (terms - terms.mean(axis=0)) / runs)
    # Weight that did not turn up lowers this estimate alone, by as much as it could have earned.
    ips[2] += max(1 - weights.mean, 0.0) * normalised
    snips = estimate(normalised, column * (earned - normalised) / weight.sum())
    dr = estimate(predicted.mean + corrections.mean(axis=0), (corrections - corrections.mean(axis=0)) / runs)
    verdict = Assessment(
        runs,
        weights.effective_runs,
        weights,
        logged,
        None,
        None,
        *(_unscaled(book, e) for e in (ips, snips, dr)),
    )
    if runs < MIN_ROWS:
        return verdict
    weighable = weights.effective_runs >= MIN_WEIGHTED_RUNS and _width(dr) <= MAX_WIDTH
    well_covered = not unseen and weights.mean >= MIN_MEAN_WEIGHT
    # Another system may have chosen on grounds that it did not log. Only weights can undo that.
    if book.own[play.rows].all() and not (weighable and well_covered):
        uncovered = max(1 - float(np.minimum(weight, math.sqrt(runs)).mean()), 0.0)
        mean, reach = predicted.mean.clip(0, 1), MODEL_Z * np.sqrt(predicted.variance)
        shunned = uncovered * np.maximum(SHUNNED * mean, predicted.degradation) * EARNINGS
        modelled = np.array([mean, mean - reach - shunned, mean + reach])
        tells = _width(modelled) <= MAX_WIDTH or modelled[2, 0] < earned[:, 0].mean()
        if predicted.effective_runs >= MIN_MODELLED_RUNS and tells:
            best = _unscaled(book, modelled)
            return verdict._replace(method="model", best=best, effective_runs=predicted.effective_runs)
    if weighable:
        return verdict._replace(method="doubly_robust", best=_unscaled(book, dr.clip(0, 1)))
    return verdict


def _few_runs(mean: Floats, variance: Floats, runs: float, ends: Floats) -> tuple[Floats, Floats]:
    """Agresti and Coull's interval, for any bounded measure: two made-up runs at each end."""
    centre = (mean * runs + 2 * ends.sum(axis=0)) / (runs + 4)
    spread = (runs * (variance + (mean - centre) ** 2) + 2 * ((ends - centre) ** 2).sum(axis=0)) / (runs + 4)
    reach = Z95 * np.sqrt(spread / (runs + 4))
    return centre - reach, centre + reach


def _ends(book: Logbook, own_runs: Floats) -> Floats:
    """The least and the most of each measure. Another path's costliest run says nothing of this policy."""
    nothing = -book.floors / book.spans
    return np.array([np.minimum(own_runs.min(axis=0), nothing), np.maximum(own_runs.max(axis=0), EARNINGS)])


def _width(estimate: Floats) -> float:
    return float(min(estimate[2, 0], 1.0) - max(estimate[1, 0], 0.0))


def _unscaled(book: Logbook, estimate: Floats) -> dict[str, Estimate]:
    """The interval keeps to the measure's range, except to hold a mean that the arithmetic put outside it."""
    mean = estimate[0]
    rows = np.array(
        [mean, np.minimum(estimate[1].clip(0, 1), mean), np.maximum(estimate[2].clip(0, 1), mean)]
    )
    columns = (book.floors + book.spans * rows).T.tolist()
    return {measure: Estimate(*column) for measure, column in zip(MEASURES, columns, strict=True)}
