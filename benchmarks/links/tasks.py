"""Linked tasks without a server. Learner, K, trust and pooling are the service's own code."""

from collections.abc import Sequence

from trodden_learners.auto import Auto
from trodden_learners.core.run import Run
from trodden_learners.core.space import PathSpace
from trodden_learners.simulation import Simulation
from trodden_learners.transfer.network import Listener, Member, sources_of
from trodden_learners.transfer.prior import TransferPrior


class Task(Simulation):
    """It joins `tasks`, among which its links are looked up."""

    def __init__(
        self, tasks: dict[str, "Task"], name: str, space: PathSpace, links: Sequence[str] = (), seed: int = 0
    ) -> None:
        super().__init__("auto", space, seed=seed)
        assert isinstance(self.learner, Auto)
        self.auto, self.tasks, self.name, self.links = self.learner, tasks, name, links
        self.listener = Listener()
        tasks[name] = self

    @property
    def member(self) -> Member:
        return Member(
            self.name, self.auto.model, self.habit, self.links, self.listener if self.links else None
        )

    def report(self, run: Run) -> None:
        super().report(run)
        self.listener.sample.add(self.runs, run)

    def listen(self) -> "Task":
        """What the service does before each answer."""
        if self.links:
            member = self.member
            self.auto.transfer_prior = TransferPrior.among(
                member, sources_of(member, lambda name: self.tasks[name].member)
            )
        return self

    def trusts(self) -> dict[str, float]:
        return {name: self.listener.trust(self.tasks[name].member) for name in self.links}
