"""The tasks that this worker holds: loading them, keeping them level with the log, and letting them go."""

import asyncio
import contextlib
import time
from collections.abc import Collection, Sequence
from functools import partial

from sqlalchemy import Connection

from trodden.config import Config
from trodden.kit.problems import Problem, unknown_task
from trodden.kit.single_flight import SingleFlight
from trodden.memory import snapshots
from trodden.memory.summary import summarise
from trodden.memory.task_memory import TaskMemory
from trodden.storage import log
from trodden.storage.database import Database

# Folding gives way to other requests after this many entries.
FOLD_AT_ONCE = 100
# A snapshot is due when the log is this many entries ahead of it, and it is this many seconds old.
SNAPSHOT_DUE = ((20_000, 0), (500, 20), (1, 120))
SNAPSHOTS_AT_ONCE = 10


class Shelf:
    def __init__(self, database: Database, config: Config) -> None:
        self._database, self._config = database, config
        self.tasks: dict[str, TaskMemory] = {}
        self._loads: SingleFlight[TaskMemory | None] = SingleFlight()
        self._long_tails: SingleFlight[None] = SingleFlight()

    def held(self, name: str) -> TaskMemory | None:
        memory = self.tasks.get(name)
        if memory is not None:
            memory.used_at = time.monotonic()
        return memory

    async def find(self, name: str) -> TaskMemory | None:
        # A load under way may have looked before the task was made. The next one cannot have.
        for _ in range(2 if name in self._loads else 1):
            if memory := self.held(name) or await self._loads.run(name, partial(self._load, name)):
                return memory
        return None

    async def get(self, name: str) -> TaskMemory:
        memory = await self.find(name)
        if memory is None:
            raise unknown_task(name)
        return memory

    async def _load(self, name: str) -> TaskMemory | None:
        memory, bad_snapshot = await self._database.read_at_length(snapshots.load_task, name)
        if memory is not None:
            if bad_snapshot:
                with contextlib.suppress(Problem):
                    await self._database.write(snapshots.discard, memory.id)
            self.tasks[name] = memory
        return memory

    async def absorb(self, appended: log.Appended) -> TaskMemory | None:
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

    async def _catch_up(self, memory: TaskMemory, end: int) -> None:
        while memory.seq < end:
            entries = await self._database.read(log.tail, memory.id, memory.seq)
            if not entries:
                return
            await _fold(memory, entries)

    async def follow(self, only: Collection[int] | None = None) -> None:
        """Folds what other workers have written, to all the tasks held or to some."""
        before = {m.id: (m, m.seq) for m in self.tasks.values() if only is None or m.id in only}
        ends, tails = await self._database.read(_news, {task_id: seq for task_id, (_, seq) in before.items()})
        for task_id, (memory, seq) in before.items():
            if ends.get(task_id, -1) < seq:
                # Deleted, or the database was restored to an earlier state.
                self.drop(memory)
                continue
            await _fold(memory, tails.get(task_id, ()))
            if memory.seq < ends[task_id]:
                # On the side, so that one task's bulk import does not delay another's lock.
                self._long_tails.start(task_id, partial(self._catch_up, memory, ends[task_id]))

    def drop(self, memory: TaskMemory) -> None:
        if self.tasks.get(memory.name) is memory:
            del self.tasks[memory.name]

    async def forget(self, name: str, task_id: int) -> None:
        """After a deletion. A load that was under way is waited for, or it would bring the task back."""
        with contextlib.suppress(Problem):
            if (memory := await self.find(name)) and memory.id == task_id:
                self.drop(memory)

    async def save(self, memory: TaskMemory) -> None:
        seq, state, summary = memory.seq, memory.dump(), summarise(memory)
        memory.saved_at = time.monotonic()
        blob = await asyncio.to_thread(snapshots.encode, state)
        await self._database.write(snapshots.save, memory.id, seq, summary, blob)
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

    def unsaved(self) -> list[TaskMemory]:
        """Those with the longest tails first."""
        behind = (memory for memory in self.tasks.values() if memory.seq > memory.saved_seq)
        return sorted(behind, key=lambda memory: memory.saved_seq - memory.seq)

    async def evict(self) -> None:
        """Lets go of idle tasks, and of the least lately used while there are too many."""
        config, now = self._config, time.monotonic()
        by_use = sorted(self.tasks.values(), key=lambda memory: memory.used_at)
        size = sum(memory.nbytes for memory in by_use)
        for left, memory in zip(range(len(by_use), 0, -1), by_use, strict=True):
            crowded = left > config.max_tasks_in_memory or (
                left > 1 and size > config.max_task_memory_mb * 2**20
            )
            if not crowded and now - memory.used_at < config.idle_task_seconds:
                return
            if memory.seq > memory.saved_seq:
                await self.save(memory)
            size -= memory.nbytes
            self.drop(memory)


def _news(
    connection: Connection, positions: dict[int, int]
) -> tuple[dict[int, int], dict[int, list[log.Entry]]]:
    ends = log.ends(connection, list(positions))
    tails: dict[int, list[log.Entry]] = {}
    room = 2 * log.TAIL_ROWS
    for task_id, end in ends.items():
        if 0 < end - positions[task_id] <= min(room, log.TAIL_ROWS):
            tails[task_id] = log.tail(connection, task_id, positions[task_id])
            room -= len(tails[task_id])
    return ends, tails


async def _fold(memory: TaskMemory, entries: Sequence[log.Entry]) -> None:
    for start in range(0, len(entries), FOLD_AT_ONCE):
        if start:
            await asyncio.sleep(0)
        memory.fold(entries[start : start + FOLD_AT_ONCE])
