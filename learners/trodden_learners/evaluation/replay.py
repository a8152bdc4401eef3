"""Learners, with K, that are asked about each row of a log knowing only the outcomes before it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from trodden_learners.algorithms.mcts import Mcts
from trodden_learners.core.goal import Goal
from trodden_learners.core.run import Ints, Run
from trodden_learners.core.space import Menu, PathSpace
from trodden_learners.evaluation.logbook import Logbook
from trodden_learners.evaluation.policies import Play
from trodden_learners.models.track_record import TrackRecord
from trodden_learners.policy.decide import Distribution, decide
from trodden_learners.policy.eligibility import Constraints, Eligibility
from trodden_learners.policy.occasion import Occasion
from trodden_learners.registry import LEARNERS

# A replayed learner is asked again once the log has grown by one part in this many, and refitted likewise.
ANSWER_GROWTH, FIT_GROWTH = 50, 8
# The learners share this many outcomes among them. Counts stand in for older ones.
MAX_REPLAYED = 200_000
# They also share this many rows at which they are asked about a context, evenly spread. None gets more
# than the second.
PERSONAL_ROWS, MAX_PERSONAL_ROWS = 50_000, 10_000
# A tree search takes ten times as long as other answers, so it gets this many times fewer.
SEARCH_EVERY = 4
PROGRESS_EVERY = 50


@dataclass
class Setup:
    """The task's settings, as far as they bear on a learner's choices."""

    declared: PathSpace | None = None
    compose: bool = False
    k_window: int = 1000
    learning_weight: float = 1.0
    fragility_budget: float | None = None
    attempts: int = 1
    goal: Goal | None = None
    expected_costs: Mapping[str, float] = field(default_factory=dict)


class Replay:
    """One pass through the log. As in the service, the learners share one track record."""

    def __init__(self, book: Logbook, modelled: int, setup: Setup) -> None:
        self.book, self.modelled, self.setup = book, modelled, setup
        self.record = record = TrackRecord()
        record.evidence.expected_costs = dict(setup.expected_costs)
        record.evidence.set_weights(*book.weights)
        record.set_goal(setup.goal)
        record.traffic.resize(setup.k_window)
        self._allowed = self.frozen = Eligibility(record, setup)
        # The outcomes that the learners are given one by one, and how many of those they have had.
        self.length = self.replayed = 0

    def play(self, learners: Sequence["ReplayedLearner"], progress: Callable[[float], None]) -> list[Play]:
        if not learners:
            return []
        book, record = self.book, self.record
        self.length = min(MAX_REPLAYED // len(learners), len(book.log))
        start = len(book.log) - self.length
        for position, (run, *_) in enumerate(book.log[:start]):
            record.add(position + 1, run)
        for each in learners if start else ():
            each.learner.prime(record.evidence)
        # After a start from counts, a third of the rest only teaches.
        scored = np.flatnonzero(
            ~book.locked & (np.array(book.positions) >= (start and start + self.length // 3))
        )
        chosen = [each.choose(scored, PERSONAL_ROWS // len(learners)) for each in learners]
        row_at, answers_until = {book.positions[row]: row for row in scored.tolist()}, -1

        for position, (run, *_) in enumerate(book.log[start:], start):
            if (row := row_at.get(position)) is not None:
                if self.replayed > answers_until:
                    answers_until = self.replayed + self.replayed // ANSWER_GROWTH
                    self._begin_round(learners)
                for each, rows in zip(learners, chosen, strict=True):
                    if row in rows and self.frozen.size:
                        each.ask(row, run)
            record.add(position + 1, run)
            for each in learners:
                each.learner.take(run)
            self.replayed += 1
            if self.replayed % PROGRESS_EVERY == 0:
                progress(self.replayed / self.length)
        return [each.finish() for each in learners]

    def _begin_round(self, learners: Sequence["ReplayedLearner"]) -> None:
        # The space stands still meanwhile, or each new path would cost a new layout of them all.
        self.frozen = Eligibility(self.record, replace(self.setup, declared=self._allowed.space))
        for each in learners:
            each.end_round()


class ReplayedLearner:
    def __init__(self, replay: Replay, name: str, params: dict[str, Any]) -> None:
        self._replay, book, kind = replay, replay.book, LEARNERS[name]
        self.learner = kind(replay.record.evidence, kind.params_type.model_validate(params))
        self._is_personal = self.learner.personal and book.has_context
        # This round's answers, each with the rows that it was given for.
        self._answers: dict[Hashable, tuple[Distribution, list[int]]] = {}
        self._fit_due = 0
        self._rows: list[int] = []
        self._chances: list[float] = []
        self._exposure = np.zeros((replay.modelled + 1, book.features.shape[1]))
        self._slots: tuple[Menu, Ints] | None = None

    def choose(self, rows: Ints, share: int) -> set[int]:
        """The rows to ask it about. One that must be asked for each context gets only its share."""
        if self._is_personal:
            most = min(share // (SEARCH_EVERY if isinstance(self.learner, Mcts) else 1), MAX_PERSONAL_ROWS)
            rows = rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(np.intp)]
        return set(rows.tolist())

    def ask(self, row: int, run: Run) -> Distribution:
        replay = self._replay
        context, user = (run.context, run.user) if self._is_personal else ({}, None)
        key = repr((context, user)) if self._is_personal else None
        if key not in self._answers:
            if replay.replayed >= self._fit_due and (fit := self.learner.fit()):
                fit()()
                self._fit_due = replay.replayed + max(replay.replayed // FIT_GROWTH, 3)
            occasion = Occasion(Constraints(), context, user, run.at, (), replay.setup.attempts)
            self._answers[key] = decide(replay.frozen, self.learner, occasion), []
        decision, rows = self._answers[key]
        if decision.answer:
            found = decision.answer.menu.index.get(run.path)
            self._chances.append(0.0 if found is None else decision.chances.item(found))
            self._rows.append(row)
            rows.append(row)
        return decision

    def end_round(self) -> None:
        for decision, rows in self._answers.values():
            if decision.answer:
                slots = self._slots_of(decision.answer.menu)
                shares = np.bincount(slots, decision.chances, len(self._exposure))
                self._exposure += shares[:, None] * self._replay.book.features[rows].sum(axis=0)
        self._answers = {}

    def finish(self) -> Play:
        self.end_round()
        rows = np.array(self._rows, dtype=np.intp)
        return Play(rows, np.array(self._chances), self._exposure / max(len(rows), 1))

    def _slots_of(self, menu: Menu) -> Ints:
        """Each path's row in the exposure."""
        if self._slots is None or self._slots[0] is not menu:
            book, modelled = self._replay.book, self._replay.modelled
            numbers = [book.numbers.get(path, modelled) for path in menu.paths]
            self._slots = (menu, np.minimum(np.array(numbers, dtype=np.intp), modelled))
        return self._slots[1]
