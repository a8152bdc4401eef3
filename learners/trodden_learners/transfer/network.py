"""A task's sources: each task that its links lead to counts once, by the most trusted route."""

import heapq
from collections.abc import Callable, Sequence
from typing import NamedTuple

from trodden_learners.auto.model import Model
from trodden_learners.core.run import Run
from trodden_learners.core.traffic import TrafficWindow
from trodden_learners.transfer.sample import Sample
from trodden_learners.transfer.source import Source

MAX_LINKS, MAX_DISTANCE, MAX_REACHED = 16, 4, 32
LEAST_TRUST = 0.05


class Listener:
    """A task's side of its links. Trust follows from the sample and the others' models alone."""

    def __init__(self, sample: Sample | None = None) -> None:
        self.sample = sample or Sample()
        self.sources: dict[str, Source] = {}

    @property
    def nbytes(self) -> int:
        return 600 * self.sample.size + sum(source.nbytes for source in self.sources.values())

    def correct(self, number: int, run: Run | None) -> None:
        self.sample.replace(number, run)
        for source in self.sources.values():
            source.forget(number)

    def source(self, other: "Member") -> Source:
        source = self.sources.get(other.name)
        if source is None or source.model is not other.model:
            source = self.sources[other.name] = Source(other.model, other.traffic)
        if source.due(self.sample):
            source.review(self.sample)
        return source

    def trust(self, other: "Member") -> float:
        return self.source(other).trust


class Member(NamedTuple):
    """A task as its listeners see it."""

    name: str
    model: Model
    traffic: TrafficWindow
    links: Sequence[str]
    # None if it has no links.
    listener: Listener | None


class Reached(NamedTuple):
    member: Member
    # The tasks between the listener and this one.
    via: tuple[str, ...]
    trust: float


def sources_of(task: Member, find: Callable[[str], Member | None]) -> list[Reached]:
    """The most trusted first. Trust multiplies along a route, and the task's own runs can lower it further.

    This is Dijkstra's search. It never returns to a task, so a ring brings nothing back.
    """
    assert task.listener is not None
    members: dict[str, Member | None] = {task.name: task}
    reached: dict[str, Reached] = {}
    routes: list[tuple[float, tuple[str, ...]]] = [(-1.0, (task.name,))]
    while routes:
        less, route = heapq.heappop(routes)
        member = members[route[-1]]
        if member is None or member.name in reached:
            continue
        trust = 1.0 if member is task else min(-less, task.listener.trust(member))
        reached[member.name] = Reached(member, route[1:-1], trust)
        if member.listener is None or len(route) > MAX_DISTANCE or trust < LEAST_TRUST:
            continue
        for name in member.links:
            if name not in members and len(members) <= MAX_REACHED:
                members[name] = find(name)
            if name not in reached and (other := members.get(name)):
                heapq.heappush(routes, (-trust * member.listener.trust(other), (*route, name)))
    del reached[task.name]
    for name in [name for name in task.listener.sources if members.get(name) is None]:
        del task.listener.sources[name]
    return sorted(reached.values(), key=lambda source: -source.trust)
