"""What a worker does between requests, from its start to its shutdown."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from trodden.domain.errors import Problem
from trodden.runtime.notifications import COMMON
from trodden.server.service import Service
from trodden.steering.blocks import end_expired_blocks
from trodden.steering.locks import end_expired_locks

# Something to do again and again, and the seconds between.
Chore = tuple[Callable[[Service], Awaitable[None]], float]

SHUTDOWN_SAVING_SECONDS = 5

logger = logging.getLogger(__name__)


async def poll(service: Service) -> None:
    """Keeps this worker level with the others, with or without Redis."""
    try:
        await service.reload_common()
    except Problem:
        if not service.poll_failed:
            logger.error("The database is away. Writes get 503; tasks in memory are still recommended.")
        service.poll_failed = True
        return
    if service.poll_failed:
        logger.info("The database is back")
    service.poll_failed = False
    await service.shelf.follow()


async def follow_hints(service: Service) -> None:
    hinted = await service.hints.heard()
    if hinted is None or COMMON in hinted:
        await service.reload_common()
    await service.shelf.follow(hinted)


async def tend_learners(service: Service) -> None:
    for memory in service.shelf.tasks.values():
        memory.bench.tend()
    read_gauges(service)


async def end_what_expired(service: Service) -> None:
    await end_expired_locks(service)
    if service.common.blocks.any_expired(time.time()):
        await service.database.write(end_expired_blocks)
        await service.common_changed()


async def tidy_memory(service: Service) -> None:
    # A task that was let go now could not be loaded again.
    if service.database_away:
        return
    await service.shelf.evict()
    await service.shelf.save_due()


async def save_suggestions(service: Service) -> None:
    await service.suggestions.save()


def read_gauges(service: Service) -> None:
    metrics = service.metrics
    metrics.workers.set(1)
    metrics.tasks.set(len(service.shelf.tasks))
    metrics.queued.set(service.writer.queued)
    metrics.without_database.set(service.database_away)
    metrics.without_redis.set(service.hints.connected is False)


async def _repeat(service: Service, chore: Chore) -> None:
    work, seconds = chore
    while True:
        try:
            await work(service)
        except Problem:
            # The database is away, which `poll` reports once.
            await asyncio.sleep(service.config.poll_seconds)
        except Exception:
            logger.exception("Upkeep failed in %s", work.__name__)
            await asyncio.sleep(1)
        await asyncio.sleep(seconds)


@contextlib.asynccontextmanager
async def upkeep(service: Service, more: Sequence[Chore] = ()) -> AsyncIterator[None]:
    chores: list[Chore] = [
        (poll, service.config.poll_seconds),
        (follow_hints, 0.01),
        (tend_learners, 0.5),
        (end_what_expired, 0.5),
        (tidy_memory, 1.0),
        (save_suggestions, 2.0),
        *more,
    ]
    running = [asyncio.create_task(_repeat(service, chore)) for chore in chores]
    running.append(asyncio.create_task(service.hints.run()))
    logger.info("Worker ready")
    try:
        yield
    finally:
        await service.writer.drain()
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        # Every acknowledged outcome is in the log by now. These only make the next start quicker.
        with contextlib.suppress(Problem, TimeoutError):
            async with asyncio.timeout(SHUTDOWN_SAVING_SECONDS):
                await service.suggestions.save()
                for memory in service.shelf.unsaved():
                    await service.shelf.save(memory)
        await service.hints.close()
        service.database.close()
        logger.info("Worker stopped")
