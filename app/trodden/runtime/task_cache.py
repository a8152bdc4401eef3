"""The tasks that this worker holds: loading them, keeping them level with the log, and letting them go."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Collection, Sequence
from functools import partial

from sqlalchemy import Connection

from trodden.config import Config
from trodden.domain.errors import Problem, unavailable, unknown_task
from trodden.runtime.single_flight import SingleFlight
from trodden.state import snapshot as snapshots
from trodden.state.summary import summarise
from trodden.state.task_state import TaskState
from trodden.storage import log
from trodden.storage.database import MAX_WAITING, Database

# Folding gives way to other requests after this many entries.
FOLD_AT_ONCE = 100
# A snapshot is due when the log is this many entries ahead of it, and it is this many seconds old.
SNAPSHOT_DUE = ((20_000, 0), (500, 20), (1, 120))
SNAPSHOTS_AT_ONCE = 10
# Together they leave some of the database's threads free, so that replays cannot hold up writes.
LOADS_AT_ONCE, LONG_TAILS_AT_ONCE = 4, 2

logger = logging.getLogger(__name__)


class TaskCache:
    def __init__(self, database: Database, config: Config) -> None:
        self._database, self._config = database, config
        self.tasks: dict[str, TaskState] = {}
        self._loads_waiting = 0
        self._loads: SingleFlight[TaskState | None] = SingleFlight()
        self._long_tails: SingleFlight[None] = SingleFlight()
        self._load_turns = asyncio.Semaphore(LOADS_AT_ONCE)
        self._long_tail_turns = asyncio.Semaphore(LONG_TAILS_AT_ONCE)

    def held(self, name: str) -> TaskState | None:
        memory = self.tasks.get(name)
        if memory is not None:
            memory.used_at = time.monotonic()
        return memory

    async def find(self, name: str) -> TaskState | None:
        # A load under way may have looked before the task was made. The next one cannot have.
        for _ in range(2 if name in self._loads else 1):
            if memory := self.held(name) or await self._loads.run(name, partial(self._load, name)):
                return memory
        return None

    async def get(self, name: str) -> TaskState:
        memory = await self.find(name)
        if memory is None:
            raise unknown_task(name)
        return memory

    async def _load(self, name: str) -> TaskState | None:
        if self._database.silent or self._loads_waiting >= MAX_WAITING:
            raise unavailable("The task is not in memory, and the database cannot supply it now.")
        self._loads_waiting += 1
        try:
            async with self._load_turns:
                memory, bad_snapshot = await self._database.read_at_length(snapshots.load_task, name)
        finally:
            self._loads_waiting -= 1
        if memory is not None:
            if bad_snapshot:
                with contextlib.suppress(Problem):
                    await self._database.write(snapshots.discard, memory.id)
            self.tasks[name] = memory
        return memory

    async def absorb(self, appended: log.Appended) -> TaskState | None:
        """Counts what this worker has just committed. If the database has gone since, polling will."""
        with contextlib.suppress(Problem):
            memory = await self.find(appended.task)
            if memory is not None and memory.id < appended.task_id:
                self.drop(memory)
                memory = await self.find(appended.task)
            if memory is not None and memory.id == appended.task_id:
                await self._catch_up(memory, appended.end - len(appended.entries))
                await _fold(memory, appended.entries)
                return memory
        return None

    async def _catch_up(self, memory: TaskState, end: int) -> None:
        while memory.seq < end:
            entries = await self._database.read(log.tail, memory.id, memory.seq)
            if not entries:
                return
            await _fold(memory, entries)

    async def follow(self, only: Collection[int] | None = None) -> None:
        """Folds what other workers have written, to all the tasks held or to some."""
        before = {m.id: (m, m.seq) for m in self.tasks.values() if only is None or m.id in only}
        if not before:
            return
        ends, tails = await self._database.watch(
            _news, {task_id: seq for task_id, (_, seq) in before.items()}
        )
        for task_id, (memory, seq) in before.items():
            if ends.get(task_id, -1) < seq:
                # Deleted, or the database was restored to an earlier state.
                self.drop(memory)
                continue
            await _fold(memory, tails.get(task_id, ()))
            if memory.seq < ends[task_id]:
                # On the side, so that one task's bulk import does not delay another's lock.
                self._long_tails.start(task_id, partial(self._follow_long_tail, memory, ends[task_id]))

    async def _follow_long_tail(self, memory: TaskState, end: int) -> None:
        # A page to a turn, so that a short tail never waits for the whole of a long one.
        while memory.seq < end and self.tasks.get(memory.name) is memory:
            async with self._long_tail_turns:
                entries = await self._database.read(log.tail, memory.id, memory.seq)
                await _fold(memory, entries)
            if not entries:
                return

    def drop(self, memory: TaskState) -> None:
        if self.tasks.get(memory.name) is memory:
            del self.tasks[memory.name]

    async def forget(self, name: str, task_id: int) -> None:
        """After a deletion. A load that was under way is waited for, or it would bring the task back."""
        with contextlib.suppress(Problem):
            if (memory := await self.find(name)) and memory.id == task_id:
                self.drop(memory)

    async def save(self, memory: TaskState) -> None:
        seq, memory.saved_at = memory.seq, time.monotonic()
        try:
            state, summary = memory.dump(), summarise(memory)
            blob = await asyncio.to_thread(snapshots.encode, state)
            await self._database.write(snapshots.save, memory.id, seq, summary, blob)
        except Problem:
            raise
        except Exception:
            # Passed over, or this one task would stop every other snapshot, and all eviction.
            logger.exception("Could not save a snapshot of task %r; its log will be replayed", memory.name)
        memory.saved_seq = seq

    async def save_due(self) -> None:
        now = time.monotonic()
        due = [
            memory
            for memory in self.unsaved()
            if any(
                memory.seq - memory.saved_seq >= n and now - memory.saved_at >= age for n, age in SNAPSHOT_DUE
            )
        ]
        for memory in due[:SNAPSHOTS_AT_ONCE]:
            await self.save(memory)

    def unsaved(self) -> list[TaskState]:
        """Those with the longest tails first."""
        behind = (memory for memory in self.tasks.values() if memory.seq > memory.saved_seq)
        return sorted(behind, key=lambda memory: memory.saved_seq - memory.seq)

    async def evict(self) -> None:
        """Lets go of idle tasks, and of the least lately used while there are too many."""
        config, now = self._config, time.monotonic()
        needed_at = self._needed_at()
        # Of tasks needed at one moment, the listener goes before those that it hears.
        by_use = sorted(self.tasks.values(), key=lambda memory: (needed_at[memory.name], -memory.used_at))
        size, latest = sum(memory.nbytes for memory in by_use), max(needed_at.values(), default=0.0)
        for left, memory in zip(range(len(by_use), 0, -1), by_use, strict=True):
            # The task used last, and those that it hears, would only be loaded again.
            crowded = needed_at[memory.name] < latest and (
                left > config.max_tasks_in_memory or size > config.max_task_memory_mb * 2**20
            )
            if not crowded and now - needed_at[memory.name] < config.idle_task_seconds:
                return
            if memory.seq > memory.saved_seq:
                # A database that takes no writes is no reason to outgrow the limits.
                with contextlib.suppress(Problem):
                    await self.save(memory)
            if not crowded and memory.used_at > now:
                continue
            size -= memory.nbytes
            self.drop(memory)

    def _needed_at(self) -> dict[str, float]:
        """When each task, or any task that hears it, was last used."""
        needed_at = {name: memory.used_at for name, memory in self.tasks.items()}
        for memory in self.tasks.values():
            for name in memory.hears:
                if name in needed_at:
                    needed_at[name] = max(needed_at[name], memory.used_at)
        return needed_at


def _news(
    connection: Connection, positions: dict[int, int]
) -> tuple[dict[int, int], dict[int, list[log.Entry]]]:
    ends = log.ends(connection, list(positions))
    spans, room = [], 2 * log.TAIL_ROWS
    # The shortest first: a lock is one entry, and must not be crowded out by bulk.
    for behind, task_id in sorted((end - positions[task_id], task_id) for task_id, end in ends.items()):
        if 0 < behind <= min(room, log.TAIL_ROWS):
            spans.append((task_id, positions[task_id] + 1, ends[task_id]))
            room -= behind
    return ends, log.stretches(connection, spans)


async def _fold(memory: TaskState, entries: Sequence[log.Entry]) -> None:
    for start in range(0, len(entries), FOLD_AT_ONCE):
        if start:
            await asyncio.sleep(0)
        memory.fold(entries[start : start + FOLD_AT_ONCE])
