"""Linked tasks without a server. Learner, K, trust and pooling are the service's own code."""

from collections.abc import Sequence

from trodden_learners.core.run import Run
from trodden_learners.core.space import PathSpace
from trodden_learners.simulation import Simulation
from trodden_learners.transfer import LINKED_LEARNER, Listener, Member, attach_prior, member_of, sources_of


class Task(Simulation):
    """It joins `tasks`, among which its links are looked up."""

    def __init__(
        self, tasks: dict[str, "Task"], name: str, space: PathSpace, links: Sequence[str] = (), seed: int = 0
    ) -> None:
        super().__init__(LINKED_LEARNER, space, seed=seed)
        self.tasks, self.name, self.links = tasks, name, links
        self.listener = Listener()
        tasks[name] = self

    @property
    def member(self) -> Member:
        return member_of(
            self.name, self.learner, self.habit, self.links, self.listener if self.links else None
        )

    def report(self, run: Run) -> None:
        super().report(run)
        self.listener.sample.add(self.runs, run)

    def listen(self) -> "Task":
        """What the service does before each answer."""
        if self.links:
            member = self.member
            attach_prior(self.learner, member, sources_of(member, lambda name: self.tasks[name].member))
        return self

    def trusts(self) -> dict[str, float]:
        return {name: self.listener.trust(self.tasks[name].member) for name in self.links}
