"""What a worker does between requests, from its start to its shutdown."""

import asyncio
import contextlib
import functools
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from trodden.domain.errors import Problem
from trodden.runtime.notifications import GLOBAL
from trodden.server.service import Service

Job = Callable[[], Awaitable[object]]

SHUTDOWN_SAVING_SECONDS = 5
# After so long with no work, jobs that visit every task run only this seldom.
IDLE_SECONDS = 15

logger = logging.getLogger(__name__)


class BackgroundJobs:
    def __init__(self, service: Service) -> None:
        self._service = service
        # Each job, and the seconds between its rounds.
        self._schedule: list[tuple[Job, float]] = [
            (self._poll, service.config.poll_seconds),
            (self._follow_notifications, 0.01),
            (service.tasks.fold_behind, 0),
            (self._seldom_when_idle(self._tend_learners), 0.5),
            (self._seldom_when_idle(self._tidy_memory), 1.0),
            (self._seldom_when_idle(service.linked.review_trust), 0.5),
            (self._read_gauges, 0.5),
            (service.steering.end_expired, 0.5),
            (service.steering.consider_absent_tasks, 0.5),
            (service.suggestions.save, 2.0),
            (service.linked.seek_missing, 1.0),
            (service.run_keeper.tend, 1.0),
            (service.traces.count_runs, 0.25),
            (service.traces.seek_reports, 2.0),
            (service.traces.forget, 15),
            (service.eraser.finish_abandoned, 2.0),
            (service.trimmer.tend, 2.0),
            (self._seldom_when_idle(service.alerts.tend), 0.5),
            (service.alerts.forget_old, 3600),
            *((webhook.send_due, 0.5) for webhook in service.webhooks),
        ]

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        service = self._service
        jobs = [asyncio.create_task(self._repeat(*each)) for each in self._schedule]
        jobs.append(asyncio.create_task(service.notifications.run()))
        logger.info("Worker ready")
        try:
            yield
        finally:
            await service.writer.drain()
            for job in jobs:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)
            # Every acknowledged outcome is in the log by now. The next start would redo these.
            with contextlib.suppress(Problem, TimeoutError):
                async with asyncio.timeout(SHUTDOWN_SAVING_SECONDS):
                    await service.alerts.catch_up()
                    await service.suggestions.save()
                    await service.tasks.save_all()
            await service.notifications.close()
            service.executor.close()
            service.database.close()
            logger.info("Worker stopped")

    async def _repeat(self, work: Job, seconds: float) -> None:
        while True:
            try:
                await work()
            except Problem:
                # The database is away, which the poll reports once.
                await asyncio.sleep(self._service.config.poll_seconds)
            except Exception:
                logger.exception("The background job %s failed", work.__name__)
                await asyncio.sleep(1)
            await asyncio.sleep(seconds)

    def _seldom_when_idle(self, work: Job) -> Job:
        done_at = 0.0

        @functools.wraps(work)
        async def job() -> None:
            nonlocal done_at
            now = time.monotonic()
            if now - self._service.tasks.active_at < IDLE_SECONDS or now - done_at >= IDLE_SECONDS:
                done_at = now
                await work()

        return job

    async def _poll(self) -> None:
        """Keeps this worker level with the others, with or without Redis."""
        database = self._service.database
        try:
            await self._service.shared.reload()
        except Problem:
            if not database.poll_failed:
                logger.error("The database is away. Writes get 503; tasks in memory are still recommended.")
            database.poll_failed = True
            return
        if database.poll_failed:
            logger.info("The database is back")
        database.poll_failed = False
        await self._service.tasks.poll()

    async def _follow_notifications(self) -> None:
        changed = await self._service.notifications.heard()
        if changed is None or GLOBAL in changed:
            await self._service.shared.reload()
        await self._service.tasks.follow(changed)

    async def _tend_learners(self) -> None:
        for task in self._service.tasks.tasks.values():
            task.learners.tend()

    async def _read_gauges(self) -> None:
        self._service.metrics.read_gauges()

    async def _tidy_memory(self) -> None:
        # A task that was let go now could not be loaded again.
        if not self._service.database.away:
            self._service.tasks.renew_outdated()
            await self._service.tasks.evict()
            await self._service.tasks.save_due()
