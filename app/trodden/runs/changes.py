"""Changing a run safely from any worker, and handing its closed attempts to the task's log.

An attempt's outcome is committed with the step that closed it, as owed. It is then reported under a fixed
id, and only then struck off. If a worker dies in between, the next call or any worker's upkeep reports it.
"""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from pydantic import ValidationError

from trodden.domain.errors import Problem, unavailable
from trodden.domain.outcome import Outcome
from trodden.domain.validation import validate
from trodden.outcomes.intake import report
from trodden.runs import attempts, store
from trodden.runs.state import GuidedRun
from trodden.runs.store import Event
from trodden.server.service import Service

MAX_RACES = 40
DUE_PER_ROUND = 200

logger = logging.getLogger(__name__)
# Calls to one run queue in each worker, so that only workers race.
_queues: WeakValueDictionary[tuple[int, str], asyncio.Lock] = WeakValueDictionary()


class Unchanged(Exception):
    """The call has been taken before. `event` is what it made then."""

    def __init__(self, event: Event | None = None) -> None:
        self.event = event


async def change(
    service: Service, run_id: str, apply: Callable[[GuidedRun], Awaitable[Event | None]]
) -> tuple[GuidedRun, Event | None]:
    """`apply` alters the run in place. It is called again, on a fresh copy, if another worker came first."""
    async with _queues.setdefault((id(service), run_id), asyncio.Lock()):
        for race in range(MAX_RACES):
            run = await service.database.read(store.load, run_id)
            try:
                event = await apply(run)
            except Unchanged as before:
                # Another worker may have taken the call since the run was read.
                return await service.database.read(store.load, run_id), before.event
            if await service.database.write(store.save, run, event):
                return run, event
            await asyncio.sleep(random.uniform(0, 0.005 * race))
    raise unavailable("Too many calls are changing this run at once.")


async def report_owed(service: Service, run: GuidedRun) -> None:
    if not run.state.owed:
        return
    refused = {}
    for outcome in run.state.owed:
        try:
            await report(service, validate(outcome, Outcome))
        except Problem as problem:
            if problem.status >= 500:
                raise
            logger.error("The outcome %s of a run was refused: %s", outcome["id"], problem.detail)
            refused[outcome["id"]] = problem.detail
    await service.database.write(store.settle, run.number, [owed["id"] for owed in run.state.owed], refused)
    run.state.owed = []
    run.state.refused |= refused


async def tend_runs(service: Service) -> None:
    """Expires abandoned runs, reports what a dead worker left owing, and removes runs that ended long ago."""
    while due := await service.database.read(store.due, now := time.time(), DUE_PER_ROUND):
        if ended := [row.id for row in due if row.status != store.OPEN]:
            await service.database.write(store.remove, ended, now)
        for run_id in [row.id for row in due if row.status == store.OPEN]:
            try:
                await report_owed(service, (await change(service, run_id, _expire))[0])
            except Problem as problem:
                if problem.status != 404:
                    raise
            except ValidationError:
                logger.error("Removed the run %s, which was unreadable", run_id)
                await service.database.write(store.remove, [run_id], now)
        if len(due) < DUE_PER_ROUND:
            return


async def _expire(run: GuidedRun) -> None:
    if run.expires_at is None or run.expires_at > time.time():
        raise Unchanged
    attempts.cancel(run)
    run.state.status, run.state.updated_at = "expired", run.expires_at
