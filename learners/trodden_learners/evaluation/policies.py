"""Ways of choosing paths, each played over a log to give its chance of what was really chosen."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trodden_learners.core.run import Floats, Path, Run
from trodden_learners.core.space import Menu, PathSpace, listed
from trodden_learners.evaluation.logbook import Logbook
from trodden_learners.policy.decide import Distribution, decide
from trodden_learners.policy.eligibility import Constraints, Eligibility
from trodden_learners.policy.occasion import Occasion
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


@dataclass
class Setup:
    """The task's settings, as far as they bear on a learner's choices."""

    declared: PathSpace | None = None
    compose: bool = False
    k_window: int = 1000
    learning_weight: float = 1.0
    fragility_budget: float | None = None


class ReplayedLearner:
    """A learner, with K, that is asked about each row knowing only the outcomes logged before it."""

    def __init__(
        self, book: Logbook, modelled: int, learner: str, params: dict[str, Any], setup: Setup
    ) -> None:
        self._book, self._modelled, self._setup = book, modelled, setup
        self._simulation = Simulation(learner, listed([]), params)
        self._allowed = self._frozen = Eligibility(self._simulation.record, setup)
        self._simulation.evidence.set_weights(*book.weights)
        self._simulation.record.traffic.resize(setup.k_window)
        self._personal = self._simulation.learner.personal and book.has_context
        self._answers: dict[Hashable, Distribution] = {}
        self._answers_until = -1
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
            if position in row_at and (decision := self.decision(run)) and decision.answer:
                menu = decision.answer.menu
                rows.append(row_at[position])
                found = menu.index.get(run.path)
                chances.append(0.0 if found is None else decision.chances[found])
                shares = np.bincount(self._slots_of(menu), decision.chances, self._modelled + 1)
                exposure += shares[:, None] * book.features[rows[-1]]
            simulation.report(run)
            if position % PROGRESS_EVERY == PROGRESS_EVERY - 1:
                advance(PROGRESS_EVERY)
        advance(len(book.log) % PROGRESS_EVERY)
        return Play(np.array(rows, dtype=np.intp), np.array(chances), exposure / max(len(rows), 1))

    def decision(self, run: Run) -> Distribution | None:
        """None while the learner knows of no path."""
        simulation = self._simulation
        if simulation.runs > self._answers_until:
            self._answers, self._answers_until = {}, simulation.runs + simulation.runs // ANSWER_GROWTH
            simulation.fit_every = max(simulation.runs // FIT_GROWTH, 3)
            # The space stands still meanwhile, or each new path would cost a new layout of them all.
            self._frozen = Eligibility(simulation.record, replace(self._setup, declared=self._allowed.space))
        if not self._frozen.size:
            return None
        context, user = (run.context, run.user) if self._personal else ({}, None)
        key = repr((context, user))
        if key not in self._answers:
            simulation.fit_if_due()
            occasion = Occasion(Constraints(), context, user, run.at)
            self._answers[key] = decide(self._frozen, simulation.learner, occasion)
        return self._answers[key]

    def _slots_of(self, menu: Menu) -> NDArray[np.intp]:
        """Each path's row in the exposure."""
        if self._slots is None or self._slots[0] is not menu:
            numbers = [self._book.numbers.get(path, self._modelled) for path in menu.paths]
            self._slots = (menu, np.minimum(np.array(numbers, dtype=np.intp), self._modelled))
        return self._slots[1]
