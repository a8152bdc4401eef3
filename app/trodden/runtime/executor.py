"""Where a task's work runs, so that the event loop only answers and nobody waits for another's work.

A task does one job at a time, which is what keeps its state and learners safe from threads. A job that was
quick last time runs on the loop, since a thread would cost more than the job. Others queue for a thread with
jobs of about their own length, so a short job never waits for a long one. Work that can be cut up comes in
slices of equal length, so tasks share the time evenly.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")
Item = TypeVar("Item")

# Seconds of a processor's time.
QUICK, SHORT, SLICE, LONG = 0.003, 0.008, 0.01, 0.03
# Python runs one thread at a time, so each busy thread makes the loop wait longer for its turn. A job of a
# new kind is taken for short, so that lane has threads to spare.
SHORT_THREADS, SLICE_THREADS, LONG_THREADS = 16, 2, 2
QUICK_BYTES, LONG_BYTES = 20_000, 200_000
MAX_KINDS = 256
# A job is expected to take at least this part of what it was expected to take before.
FADE = 0.5


class Turn:
    """One task's right to work, and how long each kind of its jobs has taken."""

    def __init__(self, order: int = 0) -> None:
        # Several turns are taken in this order, so that two jobs cannot wait for each other.
        self.order = order
        self.lock = asyncio.Lock()
        self.costs: dict[Hashable, float] = {}

    def is_quick(self, kind: Hashable) -> bool:
        return self.costs.get(kind, QUICK) < QUICK and not self.lock.locked()

    def timed(self, kind: Hashable, work: Callable[[], Result]) -> Result:
        began = time.thread_time()
        try:
            return work()
        finally:
            if len(self.costs) >= MAX_KINDS:
                self.costs.clear()
            self.costs[kind] = max(time.thread_time() - began, FADE * self.costs.get(kind, 0.0))


class Executor:
    def __init__(self) -> None:
        self._short = ThreadPoolExecutor(SHORT_THREADS, "short work")
        self._sliced = ThreadPoolExecutor(SLICE_THREADS, "sliced work")
        self._long = ThreadPoolExecutor(LONG_THREADS, "long work")

    async def run(
        self, turn: Turn, kind: Hashable, work: Callable[[], Result], reads: Sequence[Turn] = ()
    ) -> Result:
        """Jobs of one `kind` take about as long. `reads` are the other tasks that must stand still."""
        if turn.is_quick(kind) and not any(other.lock.locked() for other in reads):
            return turn.timed(kind, work)
        # A thread cannot be stopped, so a caller that is cancelled must not give up the turn.
        job = asyncio.create_task(self._in_turn(turn, kind, work, reads))
        job.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(job)

    async def _in_turn(
        self, turn: Turn, kind: Hashable, work: Callable[[], Result], reads: Sequence[Turn]
    ) -> Result:
        async with contextlib.AsyncExitStack() as held:
            for each in sorted([turn, *reads], key=lambda each: each.order):
                await held.enter_async_context(each.lock)
            cost = turn.costs.get(kind, QUICK)
            if cost < QUICK:
                return turn.timed(kind, work)
            threads = self._short if cost < SHORT else self._sliced if cost < LONG else self._long
            return await asyncio.get_running_loop().run_in_executor(threads, turn.timed, kind, work)

    async def aside(self, work: Callable[[], Result]) -> Result:
        """For long work on a copy, during which its task may move on."""
        return await asyncio.get_running_loop().run_in_executor(self._long, work)

    async def sized(self, size: int, work: Callable[[], Result]) -> Result:
        """For work that belongs to no task yet, and grows with the bytes that it reads."""
        if size < QUICK_BYTES:
            return work()
        threads = self._short if size < LONG_BYTES else self._long
        return await asyncio.get_running_loop().run_in_executor(threads, work)

    def close(self) -> None:
        for threads in (self._short, self._sliced, self._long):
            threads.shutdown(wait=False, cancel_futures=True)


def one_slice(items: Iterable[Item]) -> Iterator[Item]:
    """As many as can be dealt with in a slice of time, and at least one."""
    deadline, soonest = time.thread_time() + SLICE, time.perf_counter() + SLICE
    for item in items:
        yield item
        # Reading the thread's clock is a system call, and it cannot be ahead of the wall's.
        if time.perf_counter() > soonest and time.thread_time() > deadline:
            return
