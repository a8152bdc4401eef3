"""A menu as a design matrix, so that a view can weigh all its paths at once."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from trodden_learners.auto.layout import RESUMED, SHARED, UNSEEN_PAIR, UNSEEN_PATH, UNSEEN_STEP, Layout, Plain
from trodden_learners.auto.view import View
from trodden_learners.core.memo import cached_property
from trodden_learners.core.run import EDGE, Floats, Ints, Path
from trodden_learners.features.encoder import ALWAYS

# A row that is always there, a step, or the key of a plain weight.
Member = int | str | Plain


def summed(owner: Ints, parts: Floats, count: int) -> Floats:
    return np.bincount(owner, parts, count).astype(np.float64, copy=False)


def pairs_of(path: Path, done: int) -> list[tuple[str, str]]:
    return list(zip((EDGE, *path)[done:], path[done:], strict=False))


def whole_members(path: Path) -> tuple[list[str], list[Plain]]:
    """The steps, pairs and path whose effects add up to the verdict on a whole run."""
    return list(dict.fromkeys(path)), [*dict.fromkeys(pairwise(path)), (path,)]


class Sums:
    """Sums of units, by name, and where a layout and a view's core keep those units at present."""

    def __init__(self, sums: Sequence[Sequence[Member]]) -> None:
        numbers: dict[Member, int] = {}
        self.count = len(sums)
        self.member = np.array([numbers.setdefault(m, len(numbers)) for ms in sums for m in ms], np.intp)
        self.owner: Ints = np.repeat(np.arange(len(sums)), [len(members) for members in sums])
        self.names = list(numbers)
        self._version = -1
        self._units = self.member
        self._cores: dict[int, tuple[int, np.ndarray, Ints]] = {}

    @property
    def nbytes(self) -> int:
        cores = sum(holds.nbytes for _, holds, _ in self._cores.values())
        return 3 * self.member.nbytes + 64 * len(self.names) + cores

    def weigh(self, view: View, layout: Layout, context: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of each sum's log-odds."""
        if self._version != layout.version:
            self._locate(layout)
        cached = self._cores.get(id(view))
        if cached is None or cached[0] != view.belief.core_version:
            cached = self._cores[id(view)] = (view.belief.core_version, *self._find_core(view, layout))
        effects, loose = view.effects(layout.shape, context)
        of_core = cached[1] * context[cached[2]].astype(np.float32)
        inside = np.vecdot(of_core.dot(view.belief.covariance.astype(np.float32)), of_core)
        variances = summed(self.owner, loose[self._units], self.count) + inside
        means = summed(self.owner, effects[self._units], self.count) + view.offset
        return means, np.maximum(variances, 1e-6)

    def _locate(self, layout: Layout) -> None:
        step, plain, rows = layout.steps.numbers.get, layout.plain.numbers.get, layout.shape.rows
        units = [
            rows + plain(name, UNSEEN_PAIR if len(name) == 2 else UNSEEN_PATH)
            if isinstance(name, tuple)
            else step(name, UNSEEN_STEP)
            if isinstance(name, str)
            else name
            for name in self.names
        ]
        self._version, self._units, self._cores = layout.version, np.array(units, np.intp)[self.member], {}

    def _find_core(self, view: View, layout: Layout) -> tuple[np.ndarray, Ints]:
        """Which sums hold each weight of the core, and the column of the context that it goes with."""
        core, shape = view.belief.core, layout.shape
        in_grid = core < shape.cells
        units = np.where(in_grid, core // shape.columns, core - shape.cells + shape.rows)
        place = np.full(shape.rows + shape.plain, -1)
        place[units] = np.arange(len(core))
        holds = np.zeros((self.count, len(core) + 1), np.bool_)
        holds[self.owner, place[self._units]] = True
        return holds.take(place[units], 1), np.where(in_grid, core % shape.columns, ALWAYS)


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
        """A sum for each distinct step-after-step; then for every position, its path and its sum."""
        numbers: dict[tuple[str, str], int] = {}
        pairs = [pairs_of(path, self.done) for path in self.paths]
        transition = np.array(
            [numbers.setdefault(pair, len(numbers)) for each in pairs for pair in each], np.intp
        )
        owner = np.repeat(np.arange(len(pairs)), [len(each) for each in pairs])
        return Sums([[SHARED, pair[1], pair] for pair in numbers]), owner, transition
