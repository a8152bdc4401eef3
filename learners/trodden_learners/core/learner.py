"""The interface that every learner implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.intervals import Estimate
from trodden_learners.core.memo import cached_property
from trodden_learners.core.run import Attempt, Context, Floats, Path, Run
from trodden_learners.core.saved import Saved, dump_fields, load_fields, size_of
from trodden_learners.core.space import Menu, PathSpace

# Runs on another thread, on its own copy of the data. What it returns puts the result to use.
Fit = Callable[[], Callable[[], None]]

EMPTY_LEARNER_BYTES = 1000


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
    # The job's failed attempts so far, and how many it may still have, this one included.
    tried: tuple[Attempt, ...] = ()
    attempts_left: int = 1
    # False asks a learner that plans jobs for its best plan, with no bonus for the unknown.
    explores: bool = True

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


class Option(NamedTuple):
    """A path, and its chance of working if the job gets as far as trying it."""

    path: Path
    success: Estimate


class Sequel(NamedTuple):
    """What follows if a path fails."""

    # The attempts that would follow, in order.
    plan: list[Option]
    # The best choices for the next of them.
    fallbacks: list[Option]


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
    # From a learner that plans jobs: the chance of giving up, if the likeliest path is the one drawn; and
    # what follows the path at this position.
    give_up: float = 0.0
    sequel: Callable[[int], Sequel] | None = None


P = TypeVar("P", bound=Params)


class Observer(Saved, Generic[P]):
    """Whatever learns from a task's runs, one by one.

    What `observe` keeps is declared in `stored`, which gives the learner `dump`, `load` and `nbytes`. That
    state follows from the sequence of runs alone: not from the shared evidence, nor from when `fit` or
    `answer` was called. So a learner is rebuilt exactly by loading a dump and observing the later runs.

    Rebuilding happens on another thread while the shared evidence moves on, so the constructor, `load`,
    `prime` and `observe` must not read `self.evidence`.
    """

    name: ClassVar[str]
    params_type: ClassVar[type[Params]] = Params
    # Whether it reads `tried` and `attempts_left`. If not, it sees first attempts only, and is not offered
    # what has failed.
    plans_jobs: ClassVar[bool] = False
    # Raise it with any change to `stored`, here or in a part, or to what a field means.
    format: ClassVar[int] = 1

    def __init__(self, evidence: Evidence, params: P) -> None:
        self.evidence = evidence
        self.params = params

    def prime(self, older: Evidence) -> None:
        """Take in the runs that are too old to be observed one by one."""

    def observe(self, run: Run) -> None:
        """Keep whatever the shared evidence does not."""

    def take(self, run: Run) -> None:
        """Observe the run, if it is one for this learner."""
        if self.plans_jobs or not run.tried:
            self.observe(run)

    def fit(self) -> Fit | None:
        """Heavy work that is due since the last fit, if any. Answers must not depend on its being done."""
        return None

    @property
    def nbytes(self) -> int:
        """About how much memory the learner holds, apart from the shared evidence. Cheap to ask."""
        return EMPTY_LEARNER_BYTES + sum(map(size_of, self.stored_values().values()))

    def dump(self) -> dict[str, Any] | None:
        """A copy of what was observed, as JSON values and NumPy arrays. None if the learner keeps nothing."""
        arrays: dict[str, Any] = {}
        return {"format": self.format, **dump_fields(self, arrays), **arrays} if self.stored else None

    def load(self, state: dict[str, Any]) -> None:
        """Take back a `dump` in place of `prime` and `observe`. Raises ValueError if it does not fit."""
        if not self.stored:
            raise ValueError(f"{self.name} keeps no saved state")
        try:
            if state.get("format") != self.format:
                raise ValueError(f"format: {state.get('format')}, not {self.format}")
            load_fields(self, state, state)
        except ValueError as error:
            raise ValueError(
                f"the saved state of {self.name} does not fit ({error}): replay the runs"
            ) from None


class Learner(Observer[P], ABC):
    """Turns evidence into a distribution over paths."""

    summary: ClassVar[str]
    # Whether the answer depends on the question's context or user. If not, it is cached.
    personal: ClassVar[bool] = False
    # Whether the estimates in its answers notice by themselves when a path gets worse.
    follows_change: ClassVar[bool] = False

    @abstractmethod
    def answer(self, question: Question) -> Answer:
        """Changes nothing that a later answer could show."""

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


def share_best(scores: Floats) -> Floats:
    """All the chance to the highest score, shared among ties."""
    best: Floats = (scores >= scores.max() - 1e-12).astype(np.float64)
    best /= best.sum()
    return best


def draw(cumulative: Floats, uniform: float) -> int:
    """The position that a number in [0, 1) falls on. Never one whose chance is zero."""
    return int(cumulative.searchsorted(min(uniform, 1 - 1e-12) * cumulative.item(-1), "right"))
