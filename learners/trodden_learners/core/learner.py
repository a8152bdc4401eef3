"""The interface that every learner implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.intervals import Estimate
from trodden_learners.core.run import Context, Floats, Path, Run
from trodden_learners.core.space import Menu, PathSpace

# Runs on another thread, on its own copy of the data. What it returns puts the result to use.
Fit = Callable[[], Callable[[], None]]


class Params(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)


@dataclass
class Question:
    # Never empty, and already narrowed: each path begins with the `done` steps and may be recommended.
    space: PathSpace
    done: Path = ()
    context: Context = field(default_factory=dict)
    user: str | None = None
    now: float = 0.0
    # Follows from the task's state, so that one state has one distribution and its chances are exact.
    seed: int = 0

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


@dataclass(slots=True)
class Answer:
    menu: Menu
    # The chance of each path on the menu. They sum to 1.
    chances: Floats
    # The value expected of each, with no bonus for exploring. It ranks the fallbacks.
    values: Floats
    # Why the path at this position would be given: a clause that follows "because".
    reason: Callable[[int], str]
    # The chance of success at this position, from a learner that sees more than the counts do.
    estimate: Callable[[int], Estimate] | None = None
    warnings: tuple[str, ...] = ()


P = TypeVar("P", bound=Params)


class Learner(ABC, Generic[P]):
    """Turns evidence into a distribution over paths.

    A learner is made when first asked for, and again after a correction: `prime` gets the counts of the
    older runs, then `observe` gets each recent run. That happens on another thread while the shared
    evidence moves on, so neither they nor the constructor may read `self.evidence`.
    """

    name: ClassVar[str]
    summary: ClassVar[str]
    params_type: ClassVar[type[Params]] = Params
    # Whether the answer depends on the question's context or user. If not, it is cached.
    personal: ClassVar[bool] = False

    def __init__(self, evidence: Evidence, params: P) -> None:
        self.evidence = evidence
        self.params = params

    @abstractmethod
    def answer(self, question: Question) -> Answer:
        """Changes nothing that a later answer could show."""

    def prime(self, older: Evidence) -> None:
        """Take in the runs that are too old to be observed one by one."""

    def observe(self, run: Run) -> None:
        """Keep whatever the shared evidence does not."""

    def fit(self) -> Fit | None:
        """Heavy work that is due since the last fit, if any. Answers must not depend on its being done."""
        return None

    def insight(self, question: Question) -> dict[str, Any]:
        """What has been learned, as plain JSON values of bounded size."""
        answer = self.answer(question)
        return {
            "paths": [
                {
                    "path": list(answer.menu.paths[position]),
                    "value": float(answer.values[position]),
                    "chance": float(answer.chances[position]),
                }
                for position in np.lexsort((-answer.values, -answer.chances))[:20]
            ]
        }

    def dump(self) -> dict[str, Any] | None:
        """A copy of the state, as JSON values and NumPy arrays, if it is too dear to rebuild."""
        return None

    def load(self, state: dict[str, Any]) -> None:
        """Take back a `dump` in place of `prime` and `observe`. Raises if it does not fit."""
        raise ValueError(f"{self.name} keeps no saved state")


def share_best(scores: Floats) -> Floats:
    """All the chance to the highest score, shared among ties."""
    best: Floats = (scores >= scores.max() - 1e-12).astype(np.float64)
    best /= best.sum()
    return best


def draw(cumulative: Floats, uniform: float) -> int:
    """The position that a number in [0, 1) falls on. Never one whose chance is zero."""
    return int(cumulative.searchsorted(min(uniform, 1 - 1e-12) * cumulative[-1], side="right"))
