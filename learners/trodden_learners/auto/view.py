"""One view of a task: log-odds that add up from the effects of steps, pairs, paths and context."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trodden_learners.auto import shrinkage
from trodden_learners.auto.belief import Belief, Look
from trodden_learners.auto.layout import (
    FIRST_KEY_GROUP,
    UNSEEN_PAIR,
    UNSEEN_PATH,
    UNSEEN_STEP,
    Groups,
    Layout,
    Shape,
)
from trodden_learners.core.kernels import add_scaled, kernel
from trodden_learners.core.run import Floats, Ints
from trodden_learners.core.saved import Saved
from trodden_learners.features.encoder import LATELY, Column

# Evidence fades by a factor of e over this many runs.
MEMORY = 10_000
# A change is expected to last about this many runs.
SPELL = 400
# Page's CUSUM test watches each step for a jump of this size in its log-odds.
JUMP = 2.0
ALARM = 8.5
ALARM_VARIANCE = 3.0
# The variance that an alarm leaves fades over this many runs.
WARINESS = 1000
NEW_KEY_VARIANCE = 0.01
LEAST_DISPERSION = 0.02
MAX_LOG_ODDS = 12.0

# What a job's earlier attempts add to a sum's log-odds: a mean and a variance.
Shift = tuple[float, float]


class SparseContext(NamedTuple):
    """The columns of the context that are not zero."""

    columns: Ints
    values: Floats


class View(Saved):
    stored = {
        "offset": float,
        "belief": Belief,
        "graded": bool,
        "dispersion": float,
        "watch": dict[int, tuple[float, float]],
        "wary": dict[int, float],
        "key_variances": dict[tuple[str, str], tuple[float, float]],
        "unknowns": float,
    }

    def __init__(self, offset: float, layout: Layout) -> None:
        # The log-odds before any run.
        self.offset = offset
        self.belief = Belief()
        self.belief.spread_out(np.zeros(0, np.intp), layout.shape.cells + layout.shape.plain)
        # The variance of the outcomes as a share of a coin's: 1, unless they are graded.
        self.graded, self.dispersion = False, 1.0
        # By row: the tests for a fall and a rise, and the least variance that the last alarm leaves.
        self.watch: dict[int, tuple[float, float]] = {}
        self.wary: dict[int, float] = {}
        # By sort of column and key: the variance of a step's effect, and of the shared one.
        self.key_variances: dict[tuple[str, str], tuple[float, float]] = {}
        # About how many effects there are to find out.
        self.unknowns = 1.0
        self.review(layout, layout.groups(), 0)

    def look(self, shape: Shape, rows: list[int], plain: list[int], sums: int, at: SparseContext) -> Look:
        """One sum of all the units; or several, each of the first row, a row and a plain weight."""
        units = np.array(rows + plain, np.intp)
        return self.belief.look(*_design(units, len(rows), sums, *at, shape.columns, shape.cells))

    def learn(
        self,
        shape: Shape,
        rows: list[int],
        plain: list[int],
        outcomes: Sequence[float],
        at: SparseContext,
        shifts: Sequence[Shift] = (),
    ) -> None:
        """Take in an outcome for each sum, by matching moments. A later attempt has a shift for each."""
        look = self.look(shape, rows, plain, len(outcomes), at)
        surprises, noises, chances = [], [], []
        for mean, variance, outcome, (shift, blur) in zip(
            look.means.tolist(),
            look.covariance.diagonal().tolist(),
            outcomes,
            shifts or [(0.0, 0.0)] * len(outcomes),
            strict=True,
        ):
            slope = 1 / math.sqrt(1 + math.pi / 8 * (variance + blur))
            log_odds = (mean + self.offset + shift) * slope
            chance = 1 / (1 + math.exp(-max(min(log_odds, MAX_LOG_ODDS), -MAX_LOG_ODDS)))
            gain = slope * chance * (1 - chance)
            noise = 1 / (slope * gain) - variance
            if self.graded:
                noise *= self._disperse((outcome - chance) ** 2 / (chance * (1 - chance)))
            surprises.append((outcome - chance) / gain)
            noises.append(noise)
            chances.append(chance)
        self.belief.absorb(look, surprises, noises)
        if len(outcomes) == 1:
            self._test(shape, rows[1:], chances[0], outcomes[0])
        else:
            for row, chance, outcome in zip(rows[1:], chances, outcomes, strict=True):
                self._test(shape, (row,), chance, outcome)

    def _disperse(self, found: float) -> float:
        """Rewards that vary less than a coin teach more. One far out of line is trusted as a coin is."""
        self.dispersion += (min(found, 4) - self.dispersion) / 30
        return min(max(self.dispersion, found / 9, LEAST_DISPERSION), 1)

    def guess(
        self, shape: Shape, rows: list[int], plain: list[int], at: SparseContext
    ) -> tuple[Floats, Floats]:
        """The effects of these rows and plain weights, without their variances."""
        mean = self.belief.mean
        grid = mean[: shape.cells].reshape(shape.rows, -1)
        return grid.take(rows, 0).take(at.columns, 1).dot(at.values), mean[shape.cells :].take(plain)

    def learn_counts(
        self, shape: Shape, rows: list[int], plain: list[int], wins: float, runs: float, at: SparseContext
    ) -> None:
        """Take in many outcomes of one sum at once."""
        look = self.look(shape, rows, plain, 1, at)
        rate = (wins + 0.5) / (runs + 1)
        surprise = math.log(rate / (1 - rate)) - self.offset - look.means[0]
        self.belief.absorb(look, [surprise], [1 / (runs * rate * (1 - rate))])

    def _test(self, shape: Shape, rows: Sequence[int], chance: float, outcome: float) -> None:
        fell = -JUMP * outcome - math.log(1 + chance * (math.exp(-JUMP) - 1))
        rose = JUMP * outcome - math.log(1 + chance * (math.exp(JUMP) - 1))
        for row in rows:
            fall, rise = self.watch.get(row, (0.0, 0.0))
            fall, rise = fall + fell, rise + rose
            if fall > ALARM or rise > ALARM:
                shift = (-JUMP if fall > ALARM else JUMP) / len(rows)
                self.wary[row] = ALARM_VARIANCE / math.sqrt(len(rows))
                self.belief.unsettle(row * shape.columns + LATELY, shift, self.wary[row])
                fall = rise = 0.0
            self.watch[row] = (fall if fall > 0 else 0.0, rise if rise > 0 else 0.0)

    def for_rewards(self) -> "View":
        """A copy that will learn from rewards, which until now have been the same as successes."""
        graded = copy.deepcopy(self)
        graded.graded = True
        return graded

    def review(self, layout: Layout, groups: Groups, runs: int) -> None:
        """Age the belief by so many runs, and judge afresh how much each group of effects matters."""
        belief, shape = self.belief, layout.shape
        lately = np.arange(shape.rows) * shape.columns + LATELY
        belief.relax(lately, math.exp(-runs / SPELL))
        seen = np.flatnonzero(belief.exposure)
        (precision, pull), members = belief.evidence(seen), groups.of_weight[seen]
        scales = groups.scales[members]
        own, typical = shrinkage.shrink(precision * scales, pull * np.sqrt(scales), members, groups.expected)
        typical *= groups.scales
        prior = typical[groups.of_weight]
        prior[seen] = own * scales
        self.wary = {row: was * math.exp(-runs / WARINESS) for row, was in self.wary.items() if was > 0.01}
        for row, variance in self.wary.items():
            prior[lately[row]] = max(prior[lately[row]], variance)
        belief.reweigh(prior, math.exp(-runs / MEMORY))
        belief.choose_core()
        used = prior[: shape.cells].reshape(shape.rows, -1)[UNSEEN_STEP : layout.steps.end]
        self.unknowns = 2 + float((used / (used + 0.25)).sum())
        twos = typical[FIRST_KEY_GROUP:].tolist()
        self.key_variances = dict(zip(groups.of_key, zip(twos[::2], twos[1::2], strict=True), strict=True))

    def renew(
        self, layout: Layout, before: Shape, rows: list[int], columns: dict[int, Column], plain: list[int]
    ) -> None:
        """Follow the layout: these rows, columns and plain weights have just been given new meanings."""
        belief, shape = self.belief, layout.shape
        if shape != before:
            belief.spread_out(before.positions_in(shape), shape.cells + shape.plain)
        for at, column in columns.items():
            own, shared = self.key_variances.get(column[:2], (NEW_KEY_VARIANCE, NEW_KEY_VARIANCE))
            every = np.arange(shape.rows)
            belief.reset(every * shape.columns + at, np.where(every < UNSEEN_STEP, shared, own))
        for row in rows:
            every = np.arange(shape.columns)
            belief.reset(row * shape.columns + every, belief.prior[UNSEEN_STEP * shape.columns + every])
            self.watch.pop(row, None)
            self.wary.pop(row, None)
        if plain:
            stand_ins = shape.cells + np.where(layout.is_path[plain], UNSEEN_PATH, UNSEEN_PAIR)
            belief.reset(shape.cells + np.array(plain), belief.prior[stand_ins])

    def effects(self, shape: Shape, context: Floats) -> Floats:
        """Each unit's effect in this context."""
        mean, cells = self.belief.mean, shape.cells
        return np.concatenate((mean[:cells].reshape(shape.rows, -1).dot(context), mean[cells:]))


@kernel
def _design(
    units: Ints, rows: int, sums: int, columns: Ints, values: Floats, width: int, cells: int
) -> tuple[Ints, Floats]:
    """The weights of so many rows and then of plain units, and how much of each is in each sum."""
    in_grid = rows * len(columns)
    weights = np.zeros(in_grid + len(units) - rows, np.intp)
    design = np.zeros((sums, len(weights)))
    for row in range(rows):
        first = row * len(columns)
        for at in range(len(columns)):
            weights[first + at] = units[row] * width + columns[at]
        for one in range(sums):
            if sums == 1 or row == 0 or row == one + 1:
                add_scaled(design[one, first : first + len(columns)], values, 1.0)
    for at in range(len(units) - rows):
        weights[in_grid + at] = cells + units[rows + at]
        design[at % sums, in_grid + at] = 1.0
    return weights, design
