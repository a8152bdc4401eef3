"""Ways of choosing paths, each played over a log to give its chance of what was really chosen."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trodden_learners.core.run import Floats, Path, Run
from trodden_learners.core.space import MAX_MENU, Menu, PathSpace, listed
from trodden_learners.core.traffic import boosted, slumping_leader
from trodden_learners.evaluation.logbook import Logbook
from trodden_learners.simulation import Simulation

# A replayed learner is asked again once the log has grown by one part in this many, and refitted likewise.
ANSWER_GROWTH, FIT_GROWTH = 50, 8
# A learner that must be asked for each context is scored on this many rows at most, evenly spread.
MAX_PERSONAL_ROWS = 10_000
PROGRESS_EVERY = 200


class Play(NamedTuple):
    # The rows that it is scored on, and its chance in each of the path that was taken.
    rows: NDArray[np.intp]
    chances: Floats
    # For `OutcomeModel.predict`.
    exposure: Floats


def _exposure(book: Logbook, rows: NDArray[np.intp], shares: Floats) -> Floats:
    return np.outer(shares, book.features[rows].sum(axis=0) / max(len(rows), 1))


def fixed_path(book: Logbook, modelled: int, path: Path) -> Play:
    """A locked period tells of the locked path, and of no other."""
    taken = book.taken == book.numbers.get(path, -1)
    rows = np.flatnonzero(~book.locked | taken)
    shares = np.zeros(modelled + 1)
    shares[min(book.numbers.get(path, modelled), modelled)] = 1
    return Play(rows, taken[rows].astype(np.float64), _exposure(book, rows, shares))


def uniform(book: Logbook, modelled: int, declared: PathSpace | None) -> Play:
    """Any declared path with the same chance; with no declaration, any path that has a row."""
    space = declared or listed(book.numbers)
    each = np.array([(path in space) / space.size for path in book.numbers], dtype=np.float64)
    rows = np.flatnonzero(~book.locked)
    shares = np.append(each[:modelled], max(1 - each[:modelled].sum(), 0.0))
    return Play(rows, each[book.taken[rows]], _exposure(book, rows, shares))


class Setup(NamedTuple):
    """The task's settings, as far as they bear on a learner's choices."""

    declared: PathSpace | None = None
    compose: bool = False
    k_window: int = 1000
    learning_weight: float = 1.0


class Odds(NamedTuple):
    menu: Menu
    chances: Floats


class Replay:
    """A learner, with K, that is asked about each row knowing only the outcomes logged before it."""

    def __init__(
        self, book: Logbook, modelled: int, learner: str, params: dict[str, Any], setup: Setup
    ) -> None:
        self._book, self._modelled, self._setup = book, modelled, setup
        self._simulation = Simulation(learner, setup.declared or listed([]), params)
        self._simulation.evidence.set_weights(*book.weights)
        self._simulation.habit.resize(setup.k_window)
        self._personal = self._simulation.learner.personal and book.has_context
        self._answers: dict[Hashable, Odds] = {}
        self._answers_until = self._paths_version = -1
        self._slumping: Path | None = None
        self._slots: tuple[Menu, NDArray[np.intp]] | None = None

    def play(self, advance: Callable[[int], None]) -> Play:
        book, simulation = self._book, self._simulation
        free = np.flatnonzero(~book.locked)
        if self._personal and len(free) > MAX_PERSONAL_ROWS:
            free = free[np.linspace(0, len(free) - 1, MAX_PERSONAL_ROWS).astype(np.intp)]
        row_at = {book.positions[row]: row for row in free.tolist()}
        rows, chances = [], []
        exposure = np.zeros((self._modelled + 1, book.features.shape[1]))
        for position, (run, *_) in enumerate(book.log):
            if position in row_at and (odds := self.odds(run)) is not None:
                rows.append(row_at[position])
                found = odds.menu.index.get(run.path)
                chances.append(0.0 if found is None else odds.chances[found])
                shares = np.bincount(self._slots_of(odds.menu), odds.chances, self._modelled + 1)
                exposure += shares[:, None] * book.features[rows[-1]]
            simulation.report(run)
            if position % PROGRESS_EVERY == PROGRESS_EVERY - 1:
                advance(PROGRESS_EVERY)
        advance(len(book.log) % PROGRESS_EVERY)
        return Play(np.array(rows, dtype=np.intp), np.array(chances), exposure / max(len(rows), 1))

    def odds(self, run: Run) -> Odds | None:
        """None while the learner knows of no path."""
        simulation = self._simulation
        if simulation.runs > self._answers_until:
            self._answers, self._answers_until = {}, simulation.runs + simulation.runs // ANSWER_GROWTH
            self._slumping = slumping_leader(simulation.habit, simulation.evidence)
            simulation.fit_every = max(simulation.runs // FIT_GROWTH, 3)
            self._follow_seen_paths()
        if not simulation.space.size:
            return None
        situation = {"context": run.context, "user": run.user} if self._personal else {}
        key = repr(situation)
        if key not in self._answers:
            answer = simulation.answer(now=run.at, **situation)
            chances = boosted(answer, simulation.habit, self._setup.learning_weight, self._slumping)
            self._answers[key] = Odds(answer.menu, chances)
        return self._answers[key]

    def _follow_seen_paths(self) -> None:
        evidence = self._simulation.evidence
        if self._setup.declared is None and self._paths_version != evidence.paths_version:
            self._paths_version = evidence.paths_version
            seen = [path for path, tally in evidence.paths.items() if path or tally.successes]
            seen = sorted(seen, key=lambda path: -evidence.paths[path].reward)[:MAX_MENU]
            self._simulation.space = PathSpace.composed(seen) if self._setup.compose else listed(seen)

    def _slots_of(self, menu: Menu) -> NDArray[np.intp]:
        """Each path's row in the exposure."""
        if self._slots is None or self._slots[0] is not menu:
            numbers = [self._book.numbers.get(path, self._modelled) for path in menu.paths]
            self._slots = (menu, np.minimum(np.array(numbers, dtype=np.intp), self._modelled))
        return self._slots[1]
