"""Group commit: outcomes that arrive while one transaction is on its way share the next."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from trodden.domain import limits
from trodden.domain.errors import Problem, unavailable
from trodden.domain.report import Report
from trodden.storage.database import Database
from trodden.storage.log import Appended
from trodden.storage.outcomes import append_outcomes

MAX_QUEUED_BYTES = 8 * limits.BODY_BYTES
# Turns of the event loop: enough to send the last group's answers and read what has come in since.
GATHER_TURNS = 4

logger = logging.getLogger(__name__)


class Waiting(NamedTuple):
    reports: Sequence[Report]
    accepted: asyncio.Future[int]


class Writer:
    def __init__(self, database: Database, committed: Callable[[Appended], None], capacity: int) -> None:
        self._database, self._committed, self._capacity = database, committed, capacity
        self._queue: deque[Waiting] = deque()
        self._flushing: asyncio.Task[None] | None = None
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
        waiting = Waiting(reports, asyncio.get_running_loop().create_future())
        self._queue.append(waiting)
        self.queued += len(reports)
        self._queued_bytes += size
        if self._flushing is None or self._flushing.done():
            self._flushing = asyncio.create_task(self._flush())
        try:
            return await waiting.accepted
        finally:
            self.queued -= len(reports)
            self._queued_bytes -= size

    async def drain(self) -> None:
        if self._flushing is not None:
            await self._flushing

    async def _flush(self) -> None:
        while self._queue:
            await self._gather()
            group = [self._queue.popleft()]
            size = len(group[0].reports)
            while self._queue and size + len(self._queue[0].reports) <= limits.BATCH:
                group.append(self._queue.popleft())
                size += len(group[-1].reports)
            for waiting, result in zip(group, await self._commit(group), strict=True):
                if waiting.accepted.done():
                    continue
                if isinstance(result, Problem):
                    # A copy each, or they would share one growing traceback.
                    waiting.accepted.set_exception(
                        Problem(result.status, result.kind, result.detail, result.index)
                    )
                elif isinstance(result, Exception):
                    waiting.accepted.set_exception(result)
                else:
                    waiting.accepted.set_result(result)

    async def _gather(self) -> None:
        """Lets requests that have already arrived join the group. It waits for no timer."""
        for _ in range(GATHER_TURNS):
            await asyncio.sleep(0)

    async def _commit(self, group: list[Waiting]) -> Sequence[int | Exception]:
        try:
            results, appended = await self._database.write(append_outcomes, [w.reports for w in group])
        except Exception as error:
            if isinstance(error, Problem) or len(group) == 1:
                return [error] * len(group)
            # The database is there, so one batch is at fault. It must not take the others with it.
            return [(await self._commit([waiting]))[0] for waiting in group]
        for addition in appended:
            try:
                self._committed(addition)
            except Exception:
                logger.exception("Stored outcomes could not be counted at once; polling will count them")
        return results
