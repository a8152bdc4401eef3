"""Paths as the trials that they must get past: one for each step, or one for the whole, or both."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from trodden_learners.auto.design import MenuDesign
from trodden_learners.auto.model import LogOdds, Model, chained
from trodden_learners.core.run import Attempt, Floats, Path


class Names:
    """A trial goes by its steps, so a path of one step has the same name either way."""

    def __init__(self, names: Sequence[Path]) -> None:
        self.all = names
        self.positions: dict[Path, list[int]] = {}
        self._using: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self.positions.setdefault(name, []).append(position)
            for step in set(name):
                self._using.setdefault(step, []).append(position)
        self._sizes = np.array([max(len(set(name)), 1) for name in names], float)
        self.among = lru_cache(64)(self._among)

    def _among(self, steps: Path) -> Floats:
        """The share of each trial's steps that are among these."""
        counts = np.zeros(len(self.all))
        for step in set(steps):
            counts[self._using.get(step, [])] += 1
        counts /= self._sizes
        return counts


class Trials:
    """What the model of first attempts expects of a menu's trials. The steps come before the wholes."""

    def __init__(self, model: Model, design: MenuDesign, context: Floats) -> None:
        self.design = design
        steps, wholes = model.parts(design, context, model.whole if model.uses_whole else None)
        self.odds = LogOdds(*map(np.concatenate, zip(steps, wholes, strict=True)))
        self.steps, self._names_steps = len(steps.centre), model.named >= model.unnamed
        key = bool(self.steps), bool(len(wholes.centre))
        if key not in design.names:
            of_steps = [(step,) for _, step in design.pairs] if self.steps else []
            design.names[key] = Names([*of_steps, *(design.paths if key[1] else ())])
        self.names: Names = design.names[key]

    def of_paths(self, odds: LogOdds) -> LogOdds:
        """From the odds of each trial to those of each path."""
        (centre, variance), steps = odds, self.steps
        return chained(
            self.design, LogOdds(centre[:steps], variance[:steps]), LogOdds(centre[steps:], variance[steps:])
        )

    def steps_of(self, position: int) -> list[int]:
        """The trials of the steps that the path at this position has still to run, if steps are trials."""
        if not self.steps:
            return []
        _, members, bounds = self.design.transitions()
        return members[bounds[position] : bounds[position + 1]].tolist()  # type: ignore[no-any-return]

    def likeliest_failure(self, position: int, centre: Floats) -> Attempt:
        steps, path = self.steps_of(position), self.design.paths[position]
        if not (steps and self._names_steps):
            return Attempt(path)
        return Attempt(path, self.design.done + int(centre[steps].argmin()))
