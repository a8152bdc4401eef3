"""Success weighted by λ^age. As a path's evidence fades, hope takes over and it is tried again."""

from collections.abc import Sequence
from typing import Literal, TypeVar

import numpy as np
from pydantic import Field

from trodden_learners.core.evidence import MAX_PATHS, Evidence
from trodden_learners.core.learner import Answer, Learner, Params, Question, share_best
from trodden_learners.core.run import Floats, Path, Run
from trodden_learners.core.tallies import make_room
from trodden_learners.models.shortlist import shortlist


class DecayParams(Params):
    decay: float = Field(
        0.95, gt=0, le=1, description="λ: the weight that a run keeps with each unit of age."
    )
    age_in: Literal["runs", "hours", "days"] = Field("runs", description="The unit of age.")


class RecencyParams(DecayParams):
    hope: float = Field(0.1, gt=0, le=100, description="The weight of one imagined success that never fades.")


class FadingCounts:
    """Runs and reward, discounted by age, for each path from each starting position."""

    def __init__(self, params: DecayParams) -> None:
        self.decay = params.decay
        self.unit = {"runs": None, "hours": 3600.0, "days": 86400.0}[params.age_in]
        self.runs_seen = 0
        # (path, steps carried over, position that ended the run) → [weight, reward, as of when]
        self.cells: dict[tuple[Path, int, int | None], list[float]] = {}

    def clock(self, seconds: float) -> float:
        return self.runs_seen if self.unit is None else seconds / self.unit

    def prime(self, older: Evidence) -> None:
        when = self.clock(older.last_at or 0.0)
        # The older runs' order is lost, so they weigh what an evenly mixed series would.
        total = older.total.runs
        fading = self.unit is None and self.decay < 1 and total > 0
        share = (1 - self.decay**total) / (1 - self.decay) / total if fading else 1.0
        for path, tally in older.paths.items():
            if (unstopped := tally.runs - sum(tally.stops.values())) > 0:
                self.cells[path, 0, None] = [share * unstopped, share * min(tally.reward, unstopped), when]
            for position, runs in tally.stops.items():
                self.cells[path, 0, position] = [share * runs, 0.0, when]
            for done, rest in tally.rests.items():
                self.cells[path, done, None] = [share * rest.runs, share * rest.reward, when]

    def observe(self, run: Run) -> None:
        self.runs_seen += 1
        when, key = self.clock(run.at), (run.path, run.done, run.failed_at)
        cell = self.cells.get(key)
        if cell is None:
            make_room(self.cells, MAX_PATHS, lambda cell: cell[2])
            cell = self.cells[key] = [0.0, 0.0, when]
        latest = max(when, cell[2])
        kept, weight = self.decay ** (latest - cell[2]), self.decay ** (latest - when)
        cell[:] = cell[0] * kept + weight, cell[1] * kept + weight * run.reward, latest

    def records(self, paths: Sequence[Path], done: int, now: float) -> tuple[Floats, Floats]:
        """Weight and weighted reward, over the runs that began at or before `done` and got that far."""
        when = self.clock(now)
        positions = {path: position for position, path in enumerate(paths)}
        weights, rewards = np.zeros(len(paths)), np.zeros(len(paths))
        for (path, began, ended), (weight, reward, then) in self.cells.items():
            position = positions.get(path)
            if position is not None and began <= done and (ended is None or ended >= done):
                kept = self.decay ** max(when - then, 0.0)
                weights[position] += weight * kept
                rewards[position] += reward * kept
        return weights, rewards


P = TypeVar("P", bound=DecayParams)


class FadingLearner(Learner[P]):
    def __init__(self, evidence: Evidence, params: P) -> None:
        super().__init__(evidence, params)
        self.counts = FadingCounts(params)

    def prime(self, older: Evidence) -> None:
        self.counts.prime(older)

    def observe(self, run: Run) -> None:
        self.counts.observe(run)


class Recency(FadingLearner[RecencyParams]):
    name = "recency"
    summary = "The best recent record; stale paths are tried again."
    params_type = RecencyParams

    def answer(self, question: Question) -> Answer:
        menu, done, hope = shortlist(self.evidence, question), len(question.done), self.params.hope
        weights, rewards = self.counts.records(menu.paths, done, question.now)
        penalties = self.evidence.penalties(menu.paths, done)
        means = np.where(weights > 0, rewards / np.maximum(weights, 1e-300), 0.5)

        def reason(position: int) -> str:
            if weights[position] < hope:
                return "nothing recent is known of it"
            return f"its recent runs score {means[position]:.0%}, and no path promises more"

        chances = share_best((rewards + hope) / (weights + hope) - penalties)
        return Answer(menu, chances, means - penalties, reason)
