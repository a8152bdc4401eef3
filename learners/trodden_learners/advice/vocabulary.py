"""Places in an array for a bounded number of names."""

from collections.abc import Sequence

import numpy as np

from trodden_learners.advice.states import Feature
from trodden_learners.core.run import Ints
from trodden_learners.core.saved import Array, Saved

# Uses fade by this much with each run, so that what was once common makes way in the end.
FADE = 0.998
# Only names used less than this make way, so that one odd run cannot push out what many have taught.
RARE = 2


class Vocabulary(Saved):
    """Once it is full, a new name takes the place of the least used."""

    stored = {"capacity": int, "names": list[Feature], "uses": Array(float, "places")}

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.names: list[Feature] = []
        self.uses = np.zeros(0)
        self.restore()

    def restore(self) -> None:
        self._places = {name: at for at, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def find(self, names: Sequence[Feature]) -> Ints:
        """Each one's place, or -1."""
        place = self._places.get
        return np.array([place(name, -1) for name in names], np.intp)

    def admit(self, names: Sequence[Feature]) -> tuple[Ints, list[int]]:
        """As `find`, for the distinct names of one run; and which of them are new to their places."""
        places = self.find(names)
        self.uses *= FADE
        new = np.flatnonzero(places < 0).tolist()
        if new:
            free = self._free_places(len(new), places[places >= 0])
            new = new[: len(free)]
            for at, place in zip(new, free, strict=True):
                self._places.pop(self.names[place], None)
                self.names[place], self._places[names[at]], places[at] = names[at], place, place
            self.uses[free] = 0
        self.uses[places[places >= 0]] += 1
        return places, new

    def _free_places(self, wanted: int, taken: Ints) -> list[int]:
        held = len(self.names)
        added = min(wanted, self.capacity - held)
        free = list(range(held, held + added))
        if wanted > added:
            uses = self.uses.copy()
            uses[taken] = np.inf
            rare = np.flatnonzero(uses < RARE)
            free += rare[uses[rare].argsort(kind="stable")[: wanted - added]].tolist()
        if added:
            self.names += [()] * added
            self.uses = np.concatenate((self.uses, np.zeros(added)))
        return free
