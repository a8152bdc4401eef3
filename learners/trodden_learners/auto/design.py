"""A menu as a design matrix, so that a view can weigh all its paths at once."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from trodden_learners.auto.layout import RESUMED, SHARED, UNSEEN_PAIR, UNSEEN_PATH, UNSEEN_STEP, Layout, Plain
from trodden_learners.auto.view import View
from trodden_learners.core.kernels import add_scaled, kernel
from trodden_learners.core.run import EDGE, Floats, Ints, Path

# A row that is always there, a step, or the key of a plain weight.
Member = int | str | Plain
Key = TypeVar("Key")


def pairs_of(path: Path, done: int) -> list[tuple[str, str]]:
    return list(zip((EDGE, *path)[done:], path[done:], strict=False))


def whole_members(path: Path) -> tuple[list[str], list[Plain]]:
    """The steps, pairs and path whose effects add up to the verdict on a whole run."""
    return list(dict.fromkeys(path)), [*dict.fromkeys(pairwise(path)), (path,)]


class Lists(Generic[Key]):
    """Lists of keys, as the keys' numbers one after another, and where each list begins and ends."""

    def __init__(self) -> None:
        self.numbers: dict[Key, int] = {}
        self.members, self.bounds = np.zeros(0, np.intp), np.zeros(1, np.intp)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def nbytes(self) -> int:
        return self.members.nbytes + self.bounds.nbytes + 100 * len(self.numbers)

    def extend(self, lists: Sequence[Sequence[Key]]) -> None:
        numbers = self.numbers
        members = [numbers.setdefault(key, len(numbers)) for keys in lists for key in keys]
        ends = np.cumsum([len(keys) for keys in lists], dtype=np.intp)
        self.bounds = np.concatenate((self.bounds, len(self.members) + ends))
        self.members = np.concatenate((self.members, np.array(members, np.intp)))


class Sums(Lists[Member]):
    """Sums of units, by name, and where a layout keeps those units at present."""

    _located = (-1, 0)

    def weigh(self, view: View, layout: Layout, context: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of each sum's log-odds."""
        if self._located != (layout.version, len(self)):
            self._located = layout.version, len(self)
            self._firsts = np.array([_first_weight(layout, name) for name in self.numbers], np.intp)
        belief = view.belief
        state = belief.mean, belief.loose, belief.place, belief.covariance
        units = _weigh_units(self._firsts, layout.shape.cells, context, *state)
        return _add_units(self.members, self.bounds, view.offset, *units)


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
        # The names of its trials, by whether steps are among them and whether wholes are.
        self.names: dict[tuple[bool, bool], Any] = {}
        # By whether resumed runs have a row of their own.
        self._wholes = {False: Sums(), True: Sums()}
        self._pairs, self._transitions = Lists[tuple[str, str]](), Sums()

    @property
    def nbytes(self) -> int:
        return self._pairs.nbytes + sum(sums.nbytes for sums in (self._transitions, *self._wholes.values()))

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """In the order of `transitions`, once that has been called."""
        return list(self._pairs.numbers)

    def take_over(self, shorter: "MenuDesign") -> None:
        """The work done for a menu that this one begins with. That design must not be used again."""
        self._wholes, self._pairs, self._transitions = shorter._wholes, shorter._pairs, shorter._transitions

    def wholes(self, resumed: bool) -> Sums:
        sums, shared = self._wholes[resumed], [SHARED, RESUMED] if resumed else [SHARED]
        if added := self.paths[len(sums) :]:
            sums.extend([[*shared, *steps, *plain] for steps, plain in map(whole_members, added)])
        return sums

    def transitions(self) -> tuple[Sums, Ints, Ints]:
        """A sum for each distinct step-after-step; the sum at each position; and each path's bounds."""
        pairs, sums = self._pairs, self._transitions
        if added := self.paths[len(pairs) :]:
            pairs.extend([pairs_of(path, self.done) for path in added])
            sums.extend([[SHARED, pair[1], pair] for pair in list(pairs.numbers)[len(sums) :]])
        return sums, pairs.members, pairs.bounds
