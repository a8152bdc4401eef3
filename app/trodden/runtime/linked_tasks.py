"""Giving a task's `auto` what its neighbours know, from the tasks that this worker holds."""

import asyncio
import contextlib
import time
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from trodden.domain.errors import Problem
from trodden.runtime.task_cache import TaskCache
from trodden.server.service import Service
from trodden.state.task_state import TaskState
from trodden_learners.auto import Auto
from trodden_learners.transfer.network import MAX_DISTANCE, Member, Reached, sources_of
from trodden_learners.transfer.prior import TransferPrior

# After this long an answer goes without the neighbours that are still loading.
PATIENCE_SECONDS = 5.0
# What one round of upkeep may spend on trust.
REVIEW_SECONDS = 0.01


class Hearing(NamedTuple):
    sources: list[Reached]
    # Changes whenever what is heard does.
    version: Hashable
    # Tasks that links lead to, and whose `auto` is not in memory.
    lacking: list[str]


def _auto_of(memory: TaskState) -> Auto | None:
    """Even one that lags behind a correction, since nobody waits for a neighbour to be rebuilt."""
    seat = memory.bench.seats.get(Auto.name)
    if seat is None or not isinstance(seat.learner, Auto):
        return None
    seat.asked_at = time.monotonic()
    return seat.learner


def member_of(memory: TaskState | None) -> Member | None:
    auto = _auto_of(memory) if memory else None
    if memory is None or auto is None:
        return None
    return Member(memory.name, auto.model, memory.habit, memory.settings.links, memory.listener)


def hear(shelf: TaskCache, memory: TaskState) -> Hearing:
    """Waits for nothing."""
    task, auto = member_of(memory), _auto_of(memory)
    if task is None or auto is None or task.listener is None:
        return Hearing([], None, [])
    lacking, versions = [], {}

    def find(name: str) -> Member | None:
        other = shelf.tasks.get(name)
        member = member_of(other)
        if other is None or member is None:
            lacking.append(name)
        else:
            versions[name] = (other.id, other.seq, other.bench.version)
        return member

    sources = sources_of(task, find)
    auto.transfer_prior = TransferPrior.among(task, sources)
    memory.hears = versions.keys()
    memory.unheard.intersection_update(lacking)
    return Hearing(sources, (*versions.values(), *(source.trust for source in sources)), lacking)


async def hear_all(service: Service, memory: TaskState) -> Hearing:
    """First loads the neighbours that are not in memory, unless they have been sought in vain before."""
    hearing = hear(service.shelf, memory)
    for _ in range(MAX_DISTANCE):
        wanted = [name for name in hearing.lacking if name not in memory.unheard]
        if not wanted:
            break
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                await _load(service, wanted)
        memory.unheard.update(wanted)
        hearing = hear(service.shelf, memory)
    return hearing


async def _load(service: Service, names: Iterable[str]) -> None:
    for name in names:
        with contextlib.suppress(Problem):
            other = service.shelf.held(name)
            if other is None and not service.database_away:
                other = await service.shelf.find(name)
            if other is not None:
                await other.bench.learner(Auto.name)


async def seek_unheard(service: Service) -> None:
    """A neighbour may be made again under its name, or the database may be back."""
    await _load(service, {name for memory in service.shelf.tasks.values() for name in memory.unheard})


async def review_trust(service: Service) -> None:
    """Requests fit trust only now and then. This brings it up to date, so that workers come to agree."""
    linked = [memory for memory in service.shelf.tasks.values() if memory.settings.links]
    deadline = time.monotonic() + REVIEW_SECONDS
    for memory in sorted(linked, key=lambda memory: memory.reviewed_at):
        if (now := time.monotonic()) > deadline:
            return
        memory.reviewed_at = now
        if hear(service.shelf, memory).sources and (listener := memory.listener):
            for voice in listener.sources.values():
                voice.review(listener.sample)
