"""Group commit: outcomes that arrive while one transaction is on its way share the next.

Large batches have a lane of their own, so that other tasks' reports never queue behind them.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from trodden.domain import limits
from trodden.domain.errors import Problem, unavailable
from trodden.domain.report import Report
from trodden.runtime.executor import Executor
from trodden.storage.database import Database
from trodden.storage.log import Appended, to_text
from trodden.storage.outcomes import Batch, append_outcomes

MAX_QUEUED_BYTES = 8 * limits.BODY_BYTES
# Turns of the event loop: enough to send the last group's answers and read what has come in since.
GATHER_TURNS = 4
# Of the outcomes' text: a batch that counts as large, and a group that takes no further batch.
LARGE_BYTES, GROUP_BYTES = 2**15, 2**19
TASKS_PER_TURN = 10

logger = logging.getLogger(__name__)


class Waiting(NamedTuple):
    batch: Batch
    size: int
    tasks: set[str]
    accepted: asyncio.Future[int]


class Lane:
    def __init__(self) -> None:
        self.queue: deque[Waiting] = deque()
        self.flushing: asyncio.Task[None] | None = None
        # Held while a group is on its way, and the tasks of that group.
        self.turn = asyncio.Lock()
        self.tasks: set[str] = set()


class Writer:
    def __init__(
        self, database: Database, executor: Executor, committed: Callable[[Appended], None], capacity: int
    ) -> None:
        self._database, self._executor = database, executor
        self._committed, self._capacity = committed, capacity
        self._small, self._large = Lane(), Lane()
        # Outcomes waiting or on their way, and the size of the bodies that they came in.
        self.queued = 0
        self._queued_bytes = 0

    def check_room(self, outcomes: int = 1) -> None:
        # An empty queue takes any one batch, or a small capacity would refuse it for ever.
        if self.queued and (self.queued + outcomes > self._capacity or self._queued_bytes > MAX_QUEUED_BYTES):
            raise unavailable(
                "Outcomes are arriving faster than the database takes them, and the queue is full."
            )

    async def write(self, reports: Sequence[Report], size: int = 0) -> int:
        """How many were new, once they are on disk and counted by this worker."""
        self.check_room(len(reports))
        self.queued += len(reports)
        self._queued_bytes += size
        try:
            batch = await self._executor.sized(size, lambda: [(it, to_text(it.outcome)) for it in reports])
            length, tasks = sum(len(text) for _, text in batch), {report.task for report in reports}
            waiting = Waiting(batch, length, tasks, asyncio.get_running_loop().create_future())
            lane = self._small if length < LARGE_BYTES else self._large
            lane.queue.append(waiting)
            self._start(lane)
            return await waiting.accepted
        finally:
            self.queued -= len(reports)
            self._queued_bytes -= size

    async def drain(self) -> None:
        for lane in (self._small, self._large):
            if lane.flushing is not None:
                await lane.flushing

    def _start(self, lane: Lane) -> None:
        if lane.flushing is None or lane.flushing.done():
            lane.flushing = asyncio.create_task(self._flush(lane))

    async def _flush(self, lane: Lane) -> None:
        while lane.queue:
            # Requests that have already arrived join the group. It waits for no timer.
            for _ in range(GATHER_TURNS):
                await asyncio.sleep(0)
            group = self._take(lane)
            lane.tasks = set().union(*(waiting.tasks for waiting in group))
            if lane is self._large:
                # One task is never in both lanes at once, so its entries are counted in order.
                async with self._small.turn:
                    pass
            async with lane.turn:
                results = await self._commit(group) if group else []
            lane.tasks = set()
            for waiting, result in zip(group, results, strict=True):
                _answer(waiting.accepted, result)

    def _take(self, lane: Lane) -> list[Waiting]:
        group: list[Waiting] = []
        size, held_up = 0, []
        while lane.queue and (not group or size + lane.queue[0].size <= GROUP_BYTES):
            waiting = lane.queue.popleft()
            if waiting.tasks.isdisjoint(self._large.tasks):
                group.append(waiting)
                size += waiting.size
            else:
                held_up.append(waiting)
        # These would wait for their task's row, and their whole group with them. They follow the large one.
        self._large.queue.extendleft(reversed(held_up))
        return group

    async def _commit(self, group: list[Waiting]) -> Sequence[int | Exception]:
        try:
            results, appended = await self._database.write(append_outcomes, [w.batch for w in group])
        except Exception as error:
            if isinstance(error, Problem) or len(group) == 1:
                return [error] * len(group)
            # The database is there, so one batch is at fault. It must not take the others with it.
            return [(await self._commit([waiting]))[0] for waiting in group]
        for number, addition in enumerate(appended, 1):
            if number % TASKS_PER_TURN == 0:
                await asyncio.sleep(0)
            try:
                self._committed(addition)
            except Exception:
                logger.exception("Stored outcomes could not be counted at once; polling will count them")
        return results


def _answer(accepted: asyncio.Future[int], result: int | Exception) -> None:
    if accepted.done():
        return
    if isinstance(result, Problem):
        # A copy each, or they would share one growing traceback.
        accepted.set_exception(Problem(result.status, result.kind, result.detail, result.index))
    elif isinstance(result, Exception):
        accepted.set_exception(result)
    else:
        accepted.set_result(result)
