"""How beliefs from outside a task reach its answers. They never enter its model."""

from collections.abc import Callable
from typing import Protocol

from trodden_learners.auto.design import MenuDesign
from trodden_learners.auto.model import LogOdds, Model
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Question
from trodden_learners.core.run import Floats, Path


class ExternalPrior(Protocol):
    def favourites(self, evidence: Evidence, question: Question) -> list[Path]:
        """Paths worth weighing, in a space too large to list."""

    def blend(
        self, model: Model, design: MenuDesign, question: Question, row: Floats, own: LogOdds, reward: bool
    ) -> tuple[LogOdds, Callable[[int], str]]:
        """The forecast to go by, and for each position any words to add to the reason."""
