"""Counts that fade with age, and the learner that goes by them alone."""

from abc import abstractmethod
from typing import Literal, TypeVar

import numpy as np
from pydantic import Field

from trodden_learners.core.counts import MAX_PATHS
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Answer, Learner, Params, Question, share_best
from trodden_learners.core.run import Floats, Path, Run
from trodden_learners.core.space import Menu
from trodden_learners.core.tallies import make_room
from trodden_learners.models.shortlist import rationed

SECONDS = {"hours": 3600.0, "days": 86400.0}
# (path, steps carried over, position that ended the run) → (weight, reward, as of when)
CellKey = tuple[Path, int, int | None]
Cell = tuple[float, float, float]


class DecayParams(Params):
    decay: float = Field(
        0.95, gt=0, le=1, description="λ: the weight that a run keeps with each unit of age."
    )
    age_in: Literal["runs", "hours", "days"] = Field("runs", description="The unit of age.")


class RecencyParams(DecayParams):
    hope: float = Field(0.1, gt=0, le=100, description="The weight of one imagined success that never fades.")


P = TypeVar("P", bound=DecayParams)


class FadingLearner(Learner[P]):
    """Keeps runs and reward, discounted by age, for each path from each starting position."""

    stored = {"runs_seen": int, "cells": dict[CellKey, Cell]}

    def __init__(self, evidence: Evidence, params: P) -> None:
        super().__init__(evidence, params)
        self.runs_seen = 0
        self.cells: dict[CellKey, Cell] = {}

    @abstractmethod
    def weigh(self, menu: Menu, question: Question) -> Answer: ...

    def answer(self, question: Question) -> Answer:
        return rationed(self.evidence, question, self.weigh, self.records)

    def clock(self, seconds: float) -> float:
        return self.runs_seen if self.params.age_in == "runs" else seconds / SECONDS[self.params.age_in]

    def prime(self, older: Evidence) -> None:
        when = self.clock(older.last_at or 0.0)
        # The older runs' order is lost, so they weigh what an evenly mixed series would.
        total, decay = older.total.runs, self.params.decay
        fading = self.params.age_in == "runs" and decay < 1 and total > 0
        share = (1 - decay**total) / (1 - decay) / total if fading else 1.0
        for path, tally in older.paths.items():
            if (unstopped := tally.runs - sum(tally.stops.values())) > 0:
                self.cells[path, 0, None] = share * unstopped, share * min(tally.reward, unstopped), when
            for position, runs in tally.stops.items():
                self.cells[path, 0, position] = share * runs, 0.0, when
            for done, rest in tally.rests.items():
                self.cells[path, done, None] = share * rest.runs, share * rest.reward, when

    def observe(self, run: Run) -> None:
        self.runs_seen += 1
        when, key = self.clock(run.at), (run.path, run.done, run.failed_at)
        if key not in self.cells:
            make_room(self.cells, MAX_PATHS, lambda cell: cell[2])
        weight, reward, then = self.cells.get(key, (0.0, 0.0, when))
        latest = max(when, then)
        kept, added = self.params.decay ** (latest - then), self.params.decay ** (latest - when)
        self.cells[key] = weight * kept + added, reward * kept + added * run.reward, latest

    def records(self, menu: Menu, question: Question) -> tuple[Floats, Floats]:
        """Weight and weighted reward, over the runs that began at or before `done` and got that far."""
        when, done = self.clock(question.now), len(question.done)
        weights, rewards = np.zeros(len(menu)), np.zeros(len(menu))
        for (path, began, ended), (weight, reward, then) in self.cells.items():
            position = menu.index.get(path)
            if position is not None and began <= done and (ended is None or ended >= done):
                kept = self.params.decay ** max(when - then, 0.0)
                weights[position] += weight * kept
                rewards[position] += reward * kept
        return weights, rewards


class Recency(FadingLearner[RecencyParams]):
    """The best reward, weighted by λ^age. One imagined success never fades, so a path whose record has faded
    is tried again. It is greedy on the recency-weighted average with an optimistic prior (Sutton and Barto,
    Reinforcement Learning: An Introduction, chapter 2).

    >>> from trodden_learners.core.run import Run
    >>> from trodden_learners.core.space import listed
    >>> from trodden_learners.simulation import Simulation
    >>> simulation = Simulation("recency", listed([("ocr",), ("parse",)]))
    >>> for step, worked in [("ocr", True)] * 100 + [("ocr", False), ("parse", True)] * 5:
    ...     simulation.report(Run.of((step,), worked))
    >>> simulation.choose()
    ('parse',)
    """

    name = "recency"
    summary = "The best recent record; stale paths are tried again."
    params_type = RecencyParams

    def weigh(self, menu: Menu, question: Question) -> Answer:
        (weights, rewards), hope = self.records(menu, question), self.params.hope
        penalties = self.evidence.penalties(menu.paths, len(question.done))
        means = np.where(weights > 0, rewards / np.maximum(weights, 1e-300), 0.5)

        def reason(position: int) -> str:
            if weights[position] < hope:
                return "nothing recent is known of it"
            return f"its recent runs score {means[position]:.0%}, and no path looks better"

        chances = share_best((rewards + hope) / (weights + hope) - penalties)
        return Answer(menu, chances, means - penalties, reason)
