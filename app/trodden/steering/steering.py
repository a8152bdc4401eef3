"""Locks, pins and blocks."""

import contextlib
import time

from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.lock import BlockRequest, Lock, LockRequest
from trodden.domain.roles import Caller
from trodden.domain.scope import TaskScope
from trodden.domain.times import seconds_of
from trodden.runtime.global_state import GlobalState
from trodden.runtime.held_task import HeldTask
from trodden.runtime.suggestions import Suggestions, paths_lacking_outcomes
from trodden.runtime.task_cache import TaskCache
from trodden.steering.auto_lock import path_to_lock
from trodden.storage import blocks, locks
from trodden.storage.database import Database

MAX_UNCONSIDERED = 10_000


class Steering:
    def __init__(
        self, database: Database, tasks: TaskCache, shared: GlobalState, suggestions: Suggestions
    ) -> None:
        self._database, self._tasks, self._shared, self._suggestions = database, tasks, shared, suggestions
        self._unconsidered: set[str] = set()

    async def set_lock(
        self, name: str, request: LockRequest, actor: str, if_match: str | None = None
    ) -> Lock:
        task = await self._tasks.get(name)
        # Built here, so that the transaction only has to look the path up.
        settings = task.state.settings
        await task.run("declared", lambda: settings.declared)
        lock, appended = await self._database.write(locks.set_lock, name, request, actor, settings, if_match)
        self._tasks.committed(appended)
        return lock

    async def release_lock(
        self, name: str, reason: str | None, actor: str, if_match: str | None = None
    ) -> None:
        self._tasks.committed(await self._database.write(locks.release, name, reason, actor, if_match))

    async def block(self, step: str, request: BlockRequest, caller: Caller) -> Json:
        scope = caller.scope if request.tasks is None else TaskScope.of(request.tasks)
        caller.scope.check_grant(scope)
        until = None if request.expires_at is None else seconds_of(request.expires_at)
        return await self._shared.change(blocks.put_block, step, scope, until, request.reason, caller.actor)

    async def lift_block(
        self, step: str, tasks: list[str] | None, reason: str | None, caller: Caller
    ) -> None:
        only = None if tasks is None else TaskScope.of(tasks)
        await self._shared.change(blocks.lift_blocks, step, only, reason, caller)

    async def end_expired(self) -> None:
        """Memory already goes by the clock. This writes the end down, once, whichever worker is first."""
        for name in await self._database.read(locks.expired):
            self._tasks.committed(await self._database.write(locks.expire, name))
        if self._shared.blocks.any_expired(time.time()):
            await self._shared.change(blocks.end_expired_blocks)

    async def consider_auto_lock(self, name: str) -> None:
        """The outcomes are stored by now, so a failure here must not fail their request."""
        task = self._tasks.tasks.get(name)
        if task is None or not task.is_loaded:
            if len(self._unconsidered) < MAX_UNCONSIDERED:
                self._unconsidered.add(name)
        elif task.state.settings.auto_lock_at is not None:
            await self._consider(task)

    async def consider_absent_tasks(self) -> None:
        """Of the tasks that had outcomes while not in memory, loads those that may lock themselves."""
        names, self._unconsidered = list(self._unconsidered), set()
        for name in await self._database.read(locks.may_auto_lock, names) if names else ():
            if task := await self._tasks.find(name, is_use=False):
                await self._consider(task)

    async def _consider(self, task: HeldTask) -> None:
        with contextlib.suppress(Problem):
            await task.catch_up()
            path, seq, reason = await task.read(path_to_lock)
            if path is None or not self._shared.blocks.steps_in(task.name).isdisjoint(path):
                return
            suggested = (await self._suggestions.of([task.id]))[task.id]
            # K counts what is reported, so it flatters a path whose rivals' outcomes go missing.
            if not await task.read(
                lambda state: any(
                    map(state.allowed.__contains__, paths_lacking_outcomes(suggested, state.answered))
                )
            ):
                self._tasks.committed(
                    await self._database.write(locks.auto_lock, task.name, task.id, seq, path, reason)
                )
