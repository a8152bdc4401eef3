"""A menu as a design matrix, so that a view can weigh all its paths at once."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from trodden_learners.auto.layout import RESUMED, SHARED, UNSEEN_PAIR, UNSEEN_PATH, UNSEEN_STEP, Layout, Plain
from trodden_learners.auto.view import View
from trodden_learners.core.kernels import add_scaled, kernel
from trodden_learners.core.memo import cached_property
from trodden_learners.core.run import EDGE, Floats, Ints, Path

# A row that is always there, a step, or the key of a plain weight.
Member = int | str | Plain
Key = TypeVar("Key")


def pairs_of(path: Path, done: int) -> list[tuple[str, str]]:
    return list(zip((EDGE, *path)[done:], path[done:], strict=False))


def whole_members(path: Path) -> tuple[list[str], list[Plain]]:
    """The steps, pairs and path whose effects add up to the verdict on a whole run."""
    return list(dict.fromkeys(path)), [*dict.fromkeys(pairwise(path)), (path,)]


def _numbered(lists: Sequence[Sequence[Key]]) -> tuple[list[Key], Ints, Ints]:
    """The distinct keys; the number of each key of each list in turn; and where each list begins and ends."""
    numbers: dict[Key, int] = {}
    members = [numbers.setdefault(key, len(numbers)) for keys in lists for key in keys]
    return list(numbers), np.array(members, np.intp), np.array([0, *accumulate(map(len, lists))], np.intp)


class Sums:
    """Sums of units, by name, and where a layout keeps those units at present."""

    def __init__(self, sums: Sequence[Sequence[Member]]) -> None:
        self._names, self._members, self._bounds = _numbered(sums)
        self._version = -1

    @property
    def nbytes(self) -> int:
        return self._members.nbytes + self._bounds.nbytes + 72 * len(self._names)

    def weigh(self, view: View, layout: Layout, context: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of each sum's log-odds."""
        if self._version != layout.version:
            self._version = layout.version
            self._firsts = np.array([_first_weight(layout, name) for name in self._names], np.intp)
        belief = view.belief
        state = belief.mean, belief.loose, belief.place, belief.covariance
        units = _weigh_units(self._firsts, layout.shape.cells, context, *state)
        return _add_units(self._members, self._bounds, view.offset, *units)


def _first_weight(layout: Layout, name: Member) -> int:
    if isinstance(name, tuple):
        unseen = UNSEEN_PAIR if len(name) == 2 else UNSEEN_PATH
        return layout.shape.cells + layout.plain.numbers.get(name, unseen)
    row = layout.steps.numbers.get(name, UNSEEN_STEP) if isinstance(name, str) else name
    return row * layout.shape.columns


@kernel
def _weigh_units(
    firsts: Ints,
    cells: int,
    context: Floats,
    mean: Floats,
    loose: Floats,
    place: NDArray[np.int8],
    covariance: Floats,
) -> tuple[Floats, Floats, Ints, Floats]:
    """Each unit's effect, its variance outside the core, and its row (or −1) among the covariances."""
    effects, variances, rows = np.zeros(len(firsts)), np.zeros(len(firsts)), np.full(len(firsts), -1)
    columns, count = np.nonzero(context)[0], 0
    in_core = []
    for unit in range(len(firsts)):
        # A plain weight goes with the first column alone, which is always 1.
        for at in range(len(columns) if firsts[unit] < cells else 1):
            weight, value = firsts[unit] + columns[at], context[columns[at]]
            effects[unit] += value * mean[weight]
            variances[unit] += value * value * loose[weight]
            if place[weight] >= 0:
                if rows[unit] < 0:
                    rows[unit], count = count, count + 1
                in_core.append((rows[unit], place[weight], value))
    gains, between = np.zeros((count, len(covariance))), np.zeros((count, count))
    for row, own, value in in_core:
        add_scaled(gains[row], covariance[own], value)
    for row, own, value in in_core:
        add_scaled(between[row], gains[:, own], value)
    return effects, variances, rows, between


@kernel
def _add_units(
    members: Ints, bounds: Ints, offset: float, effects: Floats, loose: Floats, rows: Ints, between: Floats
) -> tuple[Floats, Floats]:
    means, variances = np.zeros(len(bounds) - 1), np.zeros(len(bounds) - 1)
    earlier = np.zeros(len(members), np.intp)
    for one in range(len(means)):
        mean, variance, count = offset, 0.0, 0
        for at in range(bounds[one], bounds[one + 1]):
            unit = members[at]
            mean, variance, row = mean + effects[unit], variance + loose[unit], rows[unit]
            if row >= 0:
                variance += between[row, row]
                for other in range(count):
                    variance += 2 * between[row, earlier[other]]
                earlier[count], count = row, count + 1
        means[one], variances[one] = mean, max(variance, 1e-6)
    return means, variances


class MenuDesign:
    def __init__(self, paths: Sequence[Path], done: int) -> None:
        self.paths, self.done = paths, done
        # The evidence's version, and the penalties that were worked out for it.
        self.charges: tuple[int, Floats, Floats] | None = None
        self._wholes: tuple[bool, Sums] | None = None

    @property
    def nbytes(self) -> int:
        transitions: int = sum(part.nbytes for part in vars(self).get("transitions", ()))
        return transitions + (self._wholes[1].nbytes if self._wholes else 0)

    def wholes(self, resumed: bool) -> Sums:
        if self._wholes is None or self._wholes[0] != resumed:
            shared = [SHARED, RESUMED] if resumed else [SHARED]
            members = map(whole_members, self.paths)
            self._wholes = (resumed, Sums([[*shared, *steps, *plain] for steps, plain in members]))
        return self._wholes[1]

    @cached_property
    def transitions(self) -> tuple[Sums, Ints, Ints]:
        """A sum for each distinct step-after-step; the sum at each position; and each path's bounds."""
        pairs, members, bounds = _numbered([pairs_of(path, self.done) for path in self.paths])
        return Sums([[SHARED, pair[1], pair] for pair in pairs]), members, bounds
