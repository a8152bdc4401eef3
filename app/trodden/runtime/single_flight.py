"""Background work that many requests may wait for."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from trodden.domain.errors import Problem

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


class SingleFlight(Generic[Result]):
    """At most one job for each key. A waiter that is cancelled leaves the job running for the others."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, asyncio.Task[Result]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._jobs

    def __len__(self) -> int:
        return len(self._jobs)

    def start(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, Result]]) -> asyncio.Task[Result]:
        job = self._jobs.get(key)
        if job is None or job.done():
            job = self._jobs[key] = asyncio.create_task(work())
            job.add_done_callback(lambda done: self._forget(key, done))
        return job

    async def run(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        return await asyncio.shield(self.start(key, work))

    def _forget(self, key: Hashable, job: asyncio.Task[Result]) -> None:
        if self._jobs.get(key) is job:
            del self._jobs[key]
        # Waiters get the error too, but there may be none.
        if not job.cancelled() and (error := job.exception()) and not isinstance(error, Problem):
            logger.error("Background work failed", exc_info=error)
