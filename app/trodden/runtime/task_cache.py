"""The tasks that this worker holds: loading them, keeping them level with the log, and letting them go."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable, Collection
from functools import partial
from typing import TypeVar

from trodden.config import Config
from trodden.domain.errors import Problem, unavailable, unknown_task
from trodden.runtime.executor import Executor
from trodden.runtime.held_task import HeldTask
from trodden.runtime.notifications import Notifications
from trodden.runtime.replay import Edition, read_base
from trodden.runtime.single_flight import SingleFlight
from trodden.state import archive
from trodden.state.task_state import FORMAT, TaskState
from trodden.storage import bases, changes, log, snapshots
from trodden.storage.database import MAX_WAITING, Database

Result = TypeVar("Result")

# A snapshot is due when the log is this many entries ahead of it, and it is this many seconds old.
SNAPSHOT_DUE = ((20_000, 5), (500, 20), (1, 120))
SNAPSHOTS_AT_ONCE = 10
# This leaves some of the database's threads free, so that loads cannot hold up writes.
LOADS_AT_ONCE = 4
# A task that was only written to or listed may be another replica's, so it is let go this soon.
PASSING_SECONDS = 60
# A task that nobody asks about is loaded once in so many entries, so that its snapshot keeps up.
UNFOLDED_ENTRIES = 5000
# Rewrites come in bursts, and one rebuild serves for all that came before it.
RENEWAL_PAUSE_SECONDS = 0.5

logger = logging.getLogger(__name__)


class TaskCache:
    def __init__(
        self, database: Database, executor: Executor, notifications: Notifications, config: Config
    ) -> None:
        self._database, self._executor, self._notifications = database, executor, notifications
        self._config = config
        self.tasks: dict[str, HeldTask] = {}
        # Those whose log has not been folded to its end, in the order in which they get their next slice.
        self._behind: dict[HeldTask, None] = {}
        self._fell_behind = asyncio.Event()
        self._loads: SingleFlight[HeldTask | None] = SingleFlight()
        self._load_turns = asyncio.Semaphore(LOADS_AT_ONCE)
        self._renewals: SingleFlight[None] = SingleFlight()
        self._renewal_turns = asyncio.Semaphore(LOADS_AT_ONCE)
        # For a task being loaded: the last commit to it, which the load may have missed.
        self._missed: dict[str, log.Appended] = {}
        self._polled_to: changes.Mark | None = None
        # Ids for the next poll to follow. A task newly held is one: a poll may just have passed it over.
        self._unpolled: set[int] = set()
        # When any task was last asked about, written to or folded.
        self.active_at = 0.0
        # Told of each of this worker's commits, whether or not the task is held.
        self.on_commit: Callable[[log.Appended], None] = lambda _: None

    def blank(self, task_id: int, name: str) -> HeldTask:
        return HeldTask(TaskState(task_id, name), Edition(), self._executor, self._database)

    async def find(self, name: str, is_use: bool = True) -> HeldTask | None:
        """The task, having counted all that this worker has acknowledged."""
        task = self.tasks.get(name)
        # A load under way may have looked before the task was made. The next one cannot have.
        for _ in range(0 if task else 2 if name in self._loads else 1):
            if task := self.tasks.get(name) or await self._loads.run(name, partial(self._load, name)):
                break
        if task is None:
            return None
        self._touch(task, is_use)
        if task.state.seq < task.promised:
            await self._catch_up(task)
        return task

    async def get(self, name: str) -> HeldTask:
        if (task := await self.find(name)) is None:
            raise unknown_task(name)
        return task

    async def read(self, name: str, view: Callable[[TaskState], Result]) -> Result:
        return await (await self.get(name)).read(view)

    async def _catch_up(self, task: HeldTask) -> None:
        try:
            await task.catch_up()
            if not task.is_loaded:
                # A long replay must not end without a lock that was set while it ran.
                task.promised = task.end
                await task.catch_up()
        except Problem:
            # With the database away, what is in memory is better than no answer, unless it is half loaded.
            if not task.is_loaded:
                raise
        task.is_loaded = True

    async def _load(self, name: str) -> HeldTask | None:
        if self._database.silent or len(self._loads) > MAX_WAITING:
            raise unavailable("The task is not in memory, and the database cannot supply it now.")
        try:
            async with self._load_turns:
                stored = await self._database.read(snapshots.find, name)
            if stored is None:
                return None
            task = await self._restored(name, stored)
        finally:
            missed = self._missed.pop(name, None)
        task.end = task.promised = stored.seq
        task.is_loaded = task.state.seq == stored.seq
        if name not in self.tasks or self.tasks[name].id < task.id:
            self._hold(task)
            self._note_end(task)
        if missed is not None:
            self._absorb(missed)
        return self.tasks.get(name)

    async def _restored(self, name: str, stored: snapshots.StoredTask) -> HeldTask:
        def held(state: TaskState) -> HeldTask:
            edition = Edition(stored.rewritten, stored.trimmed_to)
            return HeldTask(state, edition, self._executor, self._database)

        def restore(blob: bytes, format: int) -> HeldTask:
            dumped = archive.decode(blob)
            task = held(TaskState.load(stored.id, name, dumped, format))
            if task.state.seq > stored.seq:
                raise ValueError("it is ahead of the log")
            if format == 1:
                task.saved_seq = 0
                for learner, state in dumped["learners"].items():
                    task.learners.adopt(learner, state)
            return task

        if stored.state is not None and stored.format is not None and stored.format <= FORMAT:
            try:
                return await self._executor.sized(
                    len(stored.state), partial(restore, stored.state, stored.format)
                )
            except Exception as error:
                logger.warning("The snapshot of task %r is bad (%s); rebuilding it from the log", name, error)
                with contextlib.suppress(Problem):
                    await self._database.write(snapshots.discard, stored.id)
        if not stored.trimmed_to:
            return held(TaskState(stored.id, name))
        task = held((await read_base(self._database, self._executor, stored.id, name)).state)
        task.saved_seq = 0
        return task

    async def renewed(self, name: str) -> None:
        """After a rewrite: waits until this worker holds nothing of the old log, and has saved the new."""
        while (task := await self.find(name, is_use=False)) and task.is_outdated:
            await self._renewals.run(task, partial(self._renew, task))
        if task and task.state.seq > task.saved_seq:
            await task.save()

    def renew_outdated(self) -> None:
        for task in self.tasks.values():
            if task.is_outdated:
                self._renewals.start(task, partial(self._renew, task))

    async def _renew(self, old: HeldTask) -> None:
        """Builds the task again from its rewritten log. The old one answers meanwhile."""
        async with self._renewal_turns:
            while self.tasks.get(old.name) is old:
                stored = await self._database.read(snapshots.find, old.name)
                if stored is None or stored.id != old.id:
                    return self.drop(old)
                if task := await self._successor(old, stored):
                    if self.tasks.get(old.name) is old:
                        old.learners.close()
                        task.succeed(old)
                        self.tasks[task.name] = task
                        self._unpolled.add(task.id)
                        self._note_end(task)
                    return await task.save()
                await asyncio.sleep(RENEWAL_PAUSE_SECONDS)
        return None

    async def _successor(self, old: HeldTask, stored: snapshots.StoredTask) -> HeldTask | None:
        """None if the log was trimmed meanwhile, since entries may then have been missed."""

        async def is_whole() -> bool:
            return await self._database.read(bases.position, old.id) == stored.trimmed_to

        task = await self._restored(old.name, stored)
        task.end = task.promised = stored.seq
        await task.catch_up()
        for learner in list(old.learners.slots):
            if not await is_whole():
                return None
            await task.learners.build(learner)
        task.end = task.promised = max(task.end, old.end)
        await task.catch_up()
        return task if await is_whole() else None

    def committed(self, appended: log.Appended) -> None:
        """Call it after each commit to a task's log, before answering. It waits for nothing."""
        if appended.entries:
            self._notifications.tell(appended.task_id)
            self.on_commit(appended)
            self.active_at = time.monotonic()
        self._absorb(appended)

    def _absorb(self, appended: log.Appended) -> None:
        task = self.tasks.get(appended.task)
        if task is not None and task.id < appended.task_id:
            self.drop(task)
            task = None
        # A task that begins here needs no loading. One of thousands in a batch waits until asked for.
        is_new = appended.end == len(appended.entries)
        if (
            task is None
            and is_new
            and len(self.tasks) <= self._config.max_tasks_in_memory + SNAPSHOTS_AT_ONCE
        ):
            self._hold(task := self.blank(appended.task_id, appended.task))
        if task is None:
            crossed = appended.end % UNFOLDED_ENTRIES < len(appended.entries)
            if crossed and not self._loads:
                self._loads.start(appended.task, partial(self._load, appended.task))
            if appended.task in self._loads:
                self._missed[appended.task] = appended
        elif task.id == appended.task_id:
            self._touch(task, is_use=False)
            task.promised = max(task.promised, appended.end)
            task.end = max(task.end, appended.end)
            task.offer(appended.entries)
            self._note_end(task)

    def _hold(self, task: HeldTask) -> None:
        self.tasks[task.name], task.used_at = task, -math.inf
        self._touch(task, is_use=False)
        self._unpolled.add(task.id)

    def _touch(self, task: HeldTask, is_use: bool) -> None:
        aged = 0 if is_use else max(self._config.idle_task_seconds - PASSING_SECONDS, 0)
        self.active_at = time.monotonic()
        task.used_at = max(task.used_at, self.active_at - aged)

    def _note_end(self, task: HeldTask) -> None:
        self.active_at = time.monotonic()
        if task.state.seq < task.end:
            self._behind[task] = None
            self._fell_behind.set()
        else:
            task.is_loaded = True
        if task.is_outdated:
            self._renewals.start(task, partial(self._renew, task))

    async def fold_behind(self) -> None:
        """Waits for a task to fall behind its log, and folds a slice of each in turn until none is."""
        await self._fell_behind.wait()
        while self._behind:
            task = next(iter(self._behind))
            del self._behind[task]
            if self.tasks.get(task.name) is task:
                try:
                    await task.fold_some()
                finally:
                    self._note_end(task)
                await asyncio.sleep(0)
        self._fell_behind.clear()

    async def poll(self) -> None:
        """Follows the tasks that have changed."""
        mark, changed = await self._database.watch(changes.since, self._polled_to)
        self._unpolled |= {task.id for task in self.tasks.values()} if changed is None else changed
        self._polled_to, ids, self._unpolled = mark, self._unpolled, set()
        try:
            if ids:
                await self.follow(ids)
        except Exception:
            self._unpolled |= ids
            raise

    async def follow(self, only: Collection[int] | None = None) -> None:
        """Learns what other workers have written, to all the tasks held or to some."""
        before = {
            task.id: (task, task.end) for task in self.tasks.values() if only is None or task.id in only
        }
        if not before:
            return
        ends, tails = await self._database.watch(
            log.news, {task_id: end for task_id, (_, end) in before.items()}
        )
        for task_id, (task, end) in before.items():
            if ends.get(task_id, -1) < end:
                # Deleted, or the database was restored to an earlier state.
                self.drop(task)
            elif ends[task_id] > end:
                task.end = max(task.end, ends[task_id])
                task.offer(tails.get(task_id, ()))
                self._note_end(task)

    def drop(self, task: HeldTask) -> None:
        if self.tasks.get(task.name) is task:
            del self.tasks[task.name]
            task.learners.close()

    async def deleted(self, name: str, task_id: int) -> None:
        """A load that was under way is waited for, or it would bring the task back."""
        self._notifications.tell(task_id)
        if name in self._loads:
            with contextlib.suppress(Problem):
                await self._loads.run(name, partial(self._load, name))
        if (task := self.tasks.get(name)) and task.id == task_id:
            self.drop(task)

    def _unsaved(self) -> list[HeldTask]:
        """Those with the longest tails first."""
        behind = (task for task in self.tasks.values() if task.state.seq > task.saved_seq)
        return sorted(behind, key=lambda task: task.saved_seq - task.state.seq)

    async def save_due(self) -> None:
        now = time.monotonic()
        due = [
            task
            for task in self._unsaved()
            if any(
                task.state.seq - task.saved_seq >= n and now - task.saved_at >= age for n, age in SNAPSHOT_DUE
            )
        ]
        for task in due[:SNAPSHOTS_AT_ONCE]:
            await task.save()

    async def save_all(self) -> None:
        for task in list(self.tasks.values()):
            await task.catch_up()
        for task in self._unsaved():
            await task.save()
        for task in list(self.tasks.values()):
            await task.learners.save()

    async def evict(self) -> None:
        """Lets go of idle tasks, and of the least lately used while there are too many."""
        for task in list(self.tasks.values()):
            if await task.measure():
                await asyncio.sleep(0)
        config, now = self._config, time.monotonic()
        needed_at = self._needed_at()
        # Of tasks needed at one moment, the listener goes before those that it links to.
        by_use = sorted(self.tasks.values(), key=lambda task: (needed_at[task.name], -task.used_at))
        size, latest = sum(task.nbytes for task in by_use), max(needed_at.values(), default=0.0)
        for left, task in zip(range(len(by_use), 0, -1), by_use, strict=True):
            # The task used last, and those that it links to, would only be loaded again.
            crowded = needed_at[task.name] < latest and (
                left > config.max_tasks_in_memory or size > config.max_task_memory_mb * 2**20
            )
            if not crowded and now - needed_at[task.name] < config.idle_task_seconds:
                return
            # A database that takes no writes is no reason to outgrow the limits.
            with contextlib.suppress(Problem):
                if task.state.seq > task.saved_seq:
                    await task.save()
                await task.learners.save()
            if crowded or task.used_at <= now:
                size -= task.nbytes
                self.drop(task)

    def _needed_at(self) -> dict[str, float]:
        """When each task, or any task that links to it, was last used."""
        needed_at = {name: task.used_at for name, task in self.tasks.items()}
        for task in self.tasks.values():
            for name in task.linked:
                if name in needed_at:
                    needed_at[name] = max(needed_at[name], task.used_at)
        return needed_at
