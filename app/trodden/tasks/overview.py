"""Views across tasks. They read stored summaries, so listing tasks does not load them all."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from operator import add

from trodden.domain import limits
from trodden.domain.fields import Json
from trodden.domain.scope import TaskScope
from trodden.runtime.task_cache import TaskCache
from trodden.state.summary import summarise
from trodden.state.task_state import FORMAT
from trodden.storage import audit, snapshots
from trodden.storage.database import Database
from trodden.storage.log import AnyRow
from trodden.storage.pages import Rows
from trodden.storage.scopes import tasks_in
from trodden.tasks.views import health, known_steps, most_failures_first, step_counts


class Overview:
    def __init__(self, database: Database, tasks: TaskCache) -> None:
        self._database, self._tasks = database, tasks

    async def summaries(self, rows: Sequence[AnyRow]) -> dict[int, Json]:
        """By task id: from memory, else from a snapshot that is up to date, else by loading the task."""
        held = self._tasks.tasks
        absent = [row.name for row in rows if row.name not in held]
        stored = await self._database.read(snapshots.summaries, absent, FORMAT) if absent else {}
        summaries = {}
        for position, row in enumerate(rows):
            seq, summary = stored.get(row.name, (-1, {}))
            if seq < row.seq:
                # A list does not count as a use of the task. One that was deleted just now shows as empty.
                task = await self._tasks.find(row.name, is_use=False) or self._tasks.blank(row.id, row.name)
                summary = await task.read(summarise)
            summaries[row.id] = summary
            if position % 10 == 9:
                await asyncio.sleep(0)
        return summaries

    async def every_task(self, scope: TaskScope) -> AsyncIterator[tuple[AnyRow, Json]]:
        """Each task's row and summary, in order of name."""
        after = ""
        while rows := await self._database.read(tasks_in, scope, after, limits.PAGE):
            summaries = await self.summaries(rows)
            for row in rows:
                yield row, summaries[row.id]
            after = rows[-1].name

    async def steps(self, scope: TaskScope, blocked: frozenset[str]) -> list[Json]:
        """The most failures first."""
        totals = {step: [0] * 5 for step in blocked}
        # The latest successes and calls, in the tasks where it has got worse.
        falls: dict[str, list[int]] = {}
        async for _, summary in self.every_task(scope):
            for step, latest in summary["degraded_steps"].items():
                falls[step] = list(map(add, falls.get(step, [0, 0]), latest))
            for step, calls in summary["steps"].items():
                totals[step] = list(map(add, totals.get(step, [0] * 5), [1, *calls]))
        ordered = sorted(totals.items(), key=lambda item: most_failures_first(item[0], item[1][1:]))
        return [
            step_counts(step, calls)
            | health(falls.get(step))
            | {"tasks": used_by, "blocked": step in blocked}
            for step, (used_by, *calls) in ordered
        ]

    async def audit(self, scope: TaskScope, task: str | None, limit: int, before: int | None) -> Rows[AnyRow]:
        """Newest first: every change, or those to one task and the blocks of its steps."""
        if task is None:
            return await self._database.read(audit.latest, scope, limit, before)
        task_id, steps = await self._tasks.read(task, lambda state: (state.id, known_steps(state)))
        return await self._database.read(audit.latest_of_task, task_id, task, steps, limit, before)
