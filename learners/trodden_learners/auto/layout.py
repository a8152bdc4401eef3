"""Where each effect has its weight.

The weights are a grid, with a row for each step and a column for each part of the context, followed by a
plain weight for each pair of neighbouring steps and each path. A unit is a row or a plain weight.
"""

from typing import NamedTuple

import numpy as np

from trodden_learners.auto import shrinkage
from trodden_learners.auto.slots import Slots
from trodden_learners.core.arrays import room_for
from trodden_learners.core.run import Floats, Ints, Path
from trodden_learners.core.saved import Array, Saved
from trodden_learners.features.encoder import (
    ALWAYS,
    BEND,
    FIRST_FREE,
    LATELY,
    NEIGHBOURHOOD,
    OWN,
    RANK,
    TOPIC,
    Encoder,
)

MAX_STEPS = 1024
MAX_PLAIN = 2048

# Rows: what all paths share, what resumed runs share, and a stand-in for any step never seen.
SHARED, RESUMED, UNSEEN_STEP, FIRST_STEP = range(4)
UNSEEN_PAIR, UNSEEN_PATH, FIRST_PLAIN = range(3)

# A pair is (step before, step). A path is (path,).
Plain = tuple[str, str] | tuple[Path]

# The groups of a column come in twos: the steps' own effects, then those that all paths share.
STEP_GROUP, LEVEL_GROUP, LATELY_GROUP, _, PAIR_GROUP, PATH_GROUP, FIRST_KEY_GROUP = range(7)

# More numbers than this are judged as one key. Judged apart, some always seem to matter by luck.
FEW_NUMBERS = 4
# About this many keys are expected to matter, and numbers taken together to matter with this chance.
TELLING_KEYS = 1.5
JOINT_CHANCE = 0.6
LENGTH_CHANCE, TOPIC_CHANCE = 0.3, 0.02


class Shape(NamedTuple):
    rows: int
    columns: int
    plain: int

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    def positions_in(self, wider: "Shape") -> Ints:
        grid = np.arange(self.rows)[:, None] * wider.columns + np.arange(self.columns)
        return np.concatenate((grid.ravel(), wider.cells + np.arange(self.plain)))


class Groups(NamedTuple):
    of_weight: Ints
    # For each group, the chances of the patterns before any run.
    expected: Floats
    # The first of the two groups for each sort of column and key.
    of_key: dict[tuple[str, str], int]
    # What each group's variances are multiplied by.
    scales: Floats


class Layout(Saved):
    stored = {
        "encoder": Encoder,
        "steps": Slots,
        "plain": Slots,
        "is_path": Array(bool, "plain weights"),
        "size": tuple[int, int, int],
        "version": int,
    }

    def __init__(self) -> None:
        self.encoder = Encoder()
        self.steps: Slots[str] = Slots(MAX_STEPS, FIRST_STEP)
        self.plain: Slots[Plain] = Slots(MAX_PLAIN, FIRST_PLAIN)
        self.is_path = np.arange(FIRST_PLAIN) == UNSEEN_PATH
        self.size = (FIRST_STEP, FIRST_FREE, FIRST_PLAIN)
        # Rises whenever a unit or a column takes a new meaning.
        self.version = 0
        self.restore()

    def restore(self) -> None:
        self._shape = Shape(*self.size)

    @property
    def shape(self) -> Shape:
        return self._shape

    def grow(self) -> None:
        rows, _, plain = self.size
        self.size = (room_for(self.steps.end, rows), self.encoder.width, room_for(self.plain.end, plain))
        if self.size[2] > plain:
            self.is_path = np.pad(self.is_path, (0, self.size[2] - plain))
        self.version += 1
        self.restore()

    def groups(self) -> Groups:
        encoder, shape = self.encoder, self.shape
        of_key: dict[tuple[str, str], int] = {}
        of_column = [LATELY_GROUP] * shape.columns
        of_column[ALWAYS], of_column[LATELY] = STEP_GROUP, LATELY_GROUP
        numbers = sum(sort == RANK and not key.startswith(OWN) for sort, key, _ in encoder.columns)
        pooled = (RANK, BEND) if numbers > FEW_NUMBERS else ()
        for (sort, key, _), at in encoder.columns.items():
            name = sort, "" if sort in pooled and not key.startswith(OWN) else key
            of_column[at] = of_key.setdefault(name, FIRST_KEY_GROUP + 2 * len(of_key))
        grid = np.array(of_column) + (np.arange(shape.rows) < UNSEEN_STEP)[:, None]
        expected = [shrinkage.STEPS, shrinkage.LEVEL, shrinkage.LATELY, shrinkage.LATELY]
        expected += [shrinkage.PAIRS, shrinkage.PATHS]
        # The more keys there are, the less likely that any one of them matters.
        chance = TELLING_KEYS / (1 + max(encoder.keys_in_use(), 1))
        scales = [1.0] * FIRST_KEY_GROUP
        for sort, key in of_key:
            own, scale = JOINT_CHANCE if sort == NEIGHBOURHOOD else chance, 1.0
            if key.startswith(OWN):
                own = TOPIC_CHANCE if sort == TOPIC else LENGTH_CHANCE
            elif sort in pooled:
                # They share the variance of the few keys that are expected to matter.
                own, scale = JOINT_CHANCE, TELLING_KEYS / numbers
            expected += [shrinkage.for_context(own / 3 if sort == BEND else own)] * 2
            scales += [scale] * 2
        of_weight = np.concatenate((grid.ravel(), PAIR_GROUP + self.is_path))
        return Groups(of_weight, np.array(expected), of_key, np.array(scales))
