"""Paths as the trials that they must get past: one for each step, or one for the whole, or both."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from trodden_learners.auto.design import MenuDesign
from trodden_learners.auto.model import LogOdds, Model, chained
from trodden_learners.core.run import EDGE, Attempt, Floats, Path


def culprit(attempt: Attempt) -> Path:
    """The name of the trial that failed."""
    return attempt.path if attempt.failed_step is None else (attempt.failed_step,)


class Names:
    """A trial goes by its steps, so a path of one step has the same name either way."""

    def __init__(self, pairs: Sequence[tuple[str, str]], paths: Sequence[Path]) -> None:
        names = self.all = [*((step,) for _, step in pairs), *paths]
        self._befores = [before for before, _ in pairs]
        self.positions: dict[Path, list[int]] = {}
        self._using: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self.positions.setdefault(name, []).append(position)
            for step in set(name):
                self._using.setdefault(step, []).append(position)
        self._sizes = np.array([max(len(set(name)), 1) for name in names], float)
        self.among = lru_cache(64)(self._among)

    def retries(self, attempt: Attempt) -> list[int]:
        """The trials that are what failed. A step that follows another step gets another input."""
        before, befores = attempt.path[attempt.failed_at - 1] if attempt.failed_at else EDGE, self._befores
        same = self.positions.get(culprit(attempt), ())
        return [position for position in same if position >= len(befores) or befores[position] == before]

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
        self.design, self.runs = design, model.runs
        steps, wholes = model.parts(design, context, model.whole if model.uses_whole else None)
        self.odds = LogOdds(*map(np.concatenate, zip(steps, wholes, strict=True)))
        self.steps, self._names_steps = len(steps.centre), model.named >= model.unnamed
        key = bool(self.steps), bool(len(wholes.centre))
        if key not in design.names:
            design.names[key] = Names(design.pairs if key[0] else (), design.paths if key[1] else ())
        self.names: Names = design.names[key]
        # What each cause adds to each trial, once it has been looked up.
        self.effects: dict[tuple[str, ...], Floats] = {}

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
