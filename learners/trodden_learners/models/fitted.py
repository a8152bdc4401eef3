"""The base of learners whose model is refitted in the background."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from trodden_learners.core.evidence import Evidence
from trodden_learners.core.learner import Fit, Learner, P
from trodden_learners.core.run import Path
from trodden_learners.core.saved import size_of

Model = TypeVar("Model")


class FittedLearner(Learner[P], Generic[P, Model]):
    """Each fit starts afresh, so the model depends on the history alone and not on when it was fitted."""

    def __init__(self, evidence: Evidence, params: P) -> None:
        super().__init__(evidence, params)
        self.model: Model | None = None
        self._begun = self._installed = 0

    def restore(self) -> None:
        """The model is not stored, so a fit is due."""
        self.model, self._begun, self._installed = None, 0, 0

    @property
    def nbytes(self) -> int:
        return super().nbytes + size_of(self.model)

    @abstractmethod
    def job(self) -> Callable[[], Model | None]:
        """Copies what it needs now. What it returns runs on another thread."""

    def install(self, model: Model | None) -> None:
        self.model = model

    def fit(self) -> Fit | None:
        version = self.evidence.version
        if version == self._begun:
            return None
        self._begun, job = version, self.job()

        def work() -> Callable[[], None]:
            model = job()

            def finish() -> None:
                # A slow fit must not replace a later one.
                if version > self._installed:
                    self._installed = version
                    self.install(model)

            return finish

        return work


def path_records(evidence: Evidence) -> list[tuple[Path, int, float]]:
    """A copy of each path's runs and summed reward, newest path first."""
    return [
        (path, tally.runs, tally.reward) for path, tally in reversed(evidence.paths.items()) if tally.runs
    ]
