"""Changing a run safely from any worker, and handing its closed attempts to the task's log.

An attempt's outcome is committed with the step that closed it, as owed. It is then reported under a fixed
id, and only then struck off. If a worker dies in between, the next call or any worker reports it.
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
from trodden.outcomes.intake import Intake
from trodden.runs import attempts, store
from trodden.runs.state import GuidedRun
from trodden.runs.store import Event
from trodden.storage.database import Database

MAX_RACES = 40
DUE_PER_ROUND = 200

logger = logging.getLogger(__name__)


class Unchanged(Exception):
    """The call has been taken before. `event` is what it made then."""

    def __init__(self, event: Event | None = None) -> None:
        self.event = event


class RunKeeper:
    def __init__(self, database: Database, intake: Intake) -> None:
        self._database, self._intake = database, intake
        # Calls to one run queue in each worker, so that only workers race.
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def change(
        self, run_id: str, apply: Callable[[GuidedRun], Awaitable[Event | None]]
    ) -> tuple[GuidedRun, Event | None]:
        """`apply` alters the run in place. If another worker came first, it is called on a fresh copy."""
        async with self._queues.setdefault(run_id, asyncio.Lock()):
            for race in range(MAX_RACES):
                run = await self._database.read(store.load, run_id)
                try:
                    event = await apply(run)
                except Unchanged as before:
                    # Another worker may have taken the call since the run was read.
                    return await self._database.read(store.load, run_id), before.event
                if await self._database.write(store.save, run, event):
                    return run, event
                await asyncio.sleep(random.uniform(0, 0.005 * race))
        raise unavailable("Too many calls are changing this run at once.")

    async def report_owed(self, run: GuidedRun) -> None:
        if not run.state.owed:
            return
        refused = {}
        for outcome in run.state.owed:
            try:
                await self._intake.report(validate(outcome, Outcome))
            except Problem as problem:
                if problem.status >= 500:
                    raise
                logger.error("The outcome %s of a run was refused: %s", outcome["id"], problem.detail)
                refused[outcome["id"]] = problem.detail
        await self._database.write(store.settle, run.number, [owed["id"] for owed in run.state.owed], refused)
        run.state.owed = []
        run.state.refused |= refused

    async def tend(self) -> None:
        """Expires abandoned runs, reports what a dead worker left owing, and removes old runs."""
        while due := await self._database.read(store.due, now := time.time(), DUE_PER_ROUND):
            if ended := [row.id for row in due if row.status != store.OPEN]:
                await self._database.write(store.remove, ended, now)
            for run_id in [row.id for row in due if row.status == store.OPEN]:
                try:
                    await self.report_owed((await self.change(run_id, _expire))[0])
                except Problem as problem:
                    if problem.status != 404:
                        raise
                except ValidationError:
                    logger.error("Removed the run %s, which was unreadable", run_id)
                    await self._database.write(store.remove, [run_id], now)
            if len(due) < DUE_PER_ROUND:
                return


async def _expire(run: GuidedRun) -> None:
    if run.expires_at is None or run.expires_at > time.time():
        raise Unchanged
    attempts.cancel(run)
    run.state.status, run.state.updated_at = "expired", run.expires_at
