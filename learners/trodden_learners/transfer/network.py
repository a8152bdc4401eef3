"""Who hears whom. A task hears each task that its links lead to once, by the most trusted route."""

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
        self.voices: dict[str, Source] = {}

    @property
    def nbytes(self) -> int:
        return 600 * self.sample.size + sum(voice.nbytes for voice in self.voices.values())

    def correct(self, number: int, run: Run | None) -> None:
        self.sample.replace(number, run)
        for voice in self.voices.values():
            voice.forget(number)

    def voice(self, other: "Member") -> Source:
        voice = self.voices.get(other.name)
        if voice is None or voice.model is not other.model:
            voice = self.voices[other.name] = Source(other.model, other.habit)
        if voice.due(self.sample):
            voice.review(self.sample)
        return voice

    def trust(self, other: "Member") -> float:
        return self.voice(other).trust


class Member(NamedTuple):
    """A task as its listeners see it."""

    name: str
    model: Model
    habit: TrafficWindow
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
    for name in [name for name in task.listener.voices if members.get(name) is None]:
        del task.listener.voices[name]
    return sorted(reached.values(), key=lambda source: -source.trust)
