"""Putting a task's learner to work, with what the tasks that it links to have learned."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from trodden.domain.errors import Problem
from trodden.runtime.held_task import HeldTask
from trodden.runtime.task_cache import TaskCache
from trodden.storage.database import Database
from trodden_learners import transfer
from trodden_learners.core.intervals import Estimate
from trodden_learners.core.learner import Learner
from trodden_learners.core.run import Path
from trodden_learners.policy.eligibility import Constraints
from trodden_learners.policy.estimates import Estimator
from trodden_learners.policy.occasion import Occasion
from trodden_learners.transfer import LINKED_LEARNER, Member, Reached

Result = TypeVar("Result")

# After this long an answer goes without the neighbours that are still loading.
PATIENCE_SECONDS = 5.0
# A neighbour that is further behind its log lends what it has learned so far.
MAX_NEIGHBOUR_LAG = 1000
# What one round of background work may spend on trust.
REVIEW_SECONDS = 0.01


class Ready(NamedTuple):
    """A learner that may be asked now."""

    learner: Learner[Any]
    # Changes whenever its answers may.
    version: Hashable
    # It answers without much of the task's log.
    lags: bool
    # Whether it draws on linked tasks; those that its links lead to; and each of them by name, itself too.
    borrows: bool = False
    sources: Sequence[Reached] = ()
    members: dict[str, Member] | None = None


class LinkedTasks:
    def __init__(self, tasks: TaskCache, database: Database) -> None:
        self._tasks, self._database = tasks, database
        # For each listener, under its present settings: the tasks that could not be loaded.
        self._missing: WeakKeyDictionary[object, set[str]] = WeakKeyDictionary()
        self._reviewed_at: WeakKeyDictionary[HeldTask, float] = WeakKeyDictionary()

    async def with_learner(
        self, task: HeldTask, name: str, kind: Hashable, work: Callable[[Ready], Result], once: bool = False
    ) -> Result:
        """Runs `work` while the task and its neighbours stand still."""
        pool, state = task.learners, task.state
        slot = await pool.get(name, once)
        neighbours = await self._neighbours(task) if name == LINKED_LEARNER and state.settings.links else []

        def run() -> Result:
            ready = Ready(slot.chooser, (state.seq, slot, slot.position, pool.version), pool.lags(slot))
            if not neighbours or state.listener is None:
                transfer.clear_prior(slot.chooser)
                return work(ready)
            members = {task.name: _member(task, slot.chooser)} | {
                t.name: _member(t, own) for t, own in neighbours
            }
            sources = transfer.sources_of(members[task.name], members.get)
            borrows = transfer.attach_prior(slot.chooser, members[task.name], sources)
            heard = [(member.model, member.model.runs, trust) for member, _, trust in sources]
            return work(Ready(slot.chooser, (ready.version, *heard), ready.lags, borrows, sources, members))

        return await task.run((kind, name), run, [neighbour for neighbour, _ in neighbours])

    async def estimates(self, task: HeldTask, paths: Sequence[Path]) -> list[Estimate]:
        """Each path's chance of success, as a recommendation with no context would give it."""
        state, occasion = task.state, Occasion(Constraints(), {})
        kind = ("estimates", len(paths).bit_length())
        if not state.settings.links:
            return await task.run(kind, lambda: [state.record.estimate(path) for path in paths])

        def estimate(ready: Ready) -> list[Estimate]:
            estimator = Estimator(state.record, occasion, ready.learner, ready.borrows).asking(paths)
            return [estimator(path) for path in paths]

        return await self.with_learner(task, state.settings.learner, kind, estimate)

    async def _neighbours(self, task: HeldTask) -> list[tuple[HeldTask, Learner[Any]]]:
        """The tasks that its links lead to, the nearest first. None is waited for twice in vain."""
        missing = self._missing.setdefault(task.state.settings, set())
        found: list[tuple[HeldTask, Learner[Any]]] = []
        seen, names = {task.name}, task.state.settings.links
        deadline = asyncio.get_running_loop().time() + PATIENCE_SECONDS
        for _ in range(transfer.MAX_DISTANCE):
            nearer = len(found)
            for name in names:
                if name in seen or len(seen) > transfer.MAX_REACHED:
                    continue
                seen.add(name)
                if name not in missing or self._held(name):
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout_at(deadline):
                            await self.prepare(name)
                if neighbour := self._held(name):
                    found.append(neighbour)
                    missing.discard(name)
                else:
                    missing.add(name)
            names = [name for other, _ in found[nearer:] for name in other.state.settings.links]
        task.linked = [other.name for other, _ in found]
        return found

    def _held(self, name: str) -> tuple[HeldTask, Learner[Any]] | None:
        task = self._tasks.tasks.get(name)
        slot = task and task.learners.slots.get(LINKED_LEARNER)
        return (task, slot.chooser) if task and slot else None

    async def prepare(self, name: str) -> None:
        with contextlib.suppress(Problem):
            task = self._tasks.tasks.get(name)
            if task is None and not self._database.away:
                task = await self._tasks.find(name)
            if task is not None:
                if task.promised - task.state.seq <= MAX_NEIGHBOUR_LAG:
                    await task.catch_up()
                await task.learners.get(LINKED_LEARNER, awaited=MAX_NEIGHBOUR_LAG)

    async def seek_missing(self) -> None:
        """A neighbour may be made again under its name, or the database may be back."""
        for name in {name for names in self._missing.values() for name in names}:
            await self.prepare(name)

    async def review_trust(self) -> None:
        """Requests fit trust only now and then. This brings it up to date, so that workers come to agree."""
        listeners = [task for task in self._tasks.tasks.values() if task.linked and task.state.listener]
        deadline = time.monotonic() + REVIEW_SECONDS
        for task in sorted(listeners, key=lambda task: self._reviewed_at.get(task, 0.0)):
            if (now := time.monotonic()) > deadline:
                return
            self._reviewed_at[task] = now
            await self.with_learner(task, LINKED_LEARNER, "review", partial(_review, task))


def _review(task: HeldTask, ready: Ready) -> None:
    if listener := task.state.listener:
        for member, _, _ in ready.sources:
            listener.source(member).review(listener.sample)


def _member(task: HeldTask, learner: Learner[Any]) -> Member:
    state = task.state
    return transfer.member_of(task.name, learner, state.traffic, state.settings.links, state.listener)
