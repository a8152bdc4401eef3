"""The dashboard's latest evaluation of each task. It is in the database, so that any replica can show it."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, select, update

from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.evaluation.jobs import Evaluations
from trodden.evaluation.schemas import EvaluationRequest
from trodden.runtime.held_task import HeldTask
from trodden.storage.database import Database, upsert
from trodden.storage.log import hold_task, to_text
from trodden.storage.tables import evaluations

# An evaluation that has told of no progress for this long died with its worker.
SILENT_SECONDS = 20


class SavedEvaluation(NamedTuple):
    progress: float | None = None
    error: str | None = None
    report: Json | None = None
    reported_at: float | None = None


def _load(connection: Connection, task_id: int) -> SavedEvaluation:
    row = connection.execute(select(evaluations).where(evaluations.c.task_id == task_id)).first()
    if row is None:
        return SavedEvaluation()
    saved = SavedEvaluation(row.progress, row.error, row.report and orjson.loads(row.report), row.reported_at)
    if row.progress is not None and time.time() - row.touched_at > SILENT_SECONDS:
        return saved._replace(progress=None, error="The evaluation stopped with its server. Start it again.")
    return saved


class SavedEvaluations:
    def __init__(self, database: Database, evaluations: Evaluations) -> None:
        self._database, self._evaluations = database, evaluations
        # The loop itself keeps only a weak hold on a task.
        self._background: set[asyncio.Task[None]] = set()

    async def latest(self, task_id: int) -> SavedEvaluation:
        return await self._database.read(_load, task_id)

    async def start(self, task: HeldTask, request: EvaluationRequest) -> bool:
        """False if the task is being evaluated already."""
        if not await self._database.write(_claim, task.name):
            return False
        job = asyncio.create_task(self._follow(task.id, self._evaluations.evaluate(task, request)))
        self._background.add(job)
        job.add_done_callback(self._background.discard)
        return True

    async def _follow(self, task_id: int, messages: AsyncGenerator[Json, None]) -> None:
        async def note(**columns: object) -> None:
            change = update(evaluations).where(evaluations.c.task_id == task_id)
            await self._database.write(
                lambda db: db.execute(change.values(touched_at=time.time(), **columns))
            )

        try:
            async with contextlib.aclosing(messages):
                async for message in messages:
                    if "items" in message:
                        await note(progress=None, report=to_text(message), reported_at=time.time())
                    else:
                        await note(progress=message["progress"])
        except Problem as problem:
            with contextlib.suppress(Problem):
                await note(progress=None, error=problem.detail)


def _claim(connection: Connection, name: str) -> bool:
    task = hold_task(connection, name)
    if _load(connection, task.id).progress is not None:
        return False
    begun = {"progress": 0.0, "touched_at": time.time(), "error": None}
    statement = upsert(connection, evaluations).values(task_id=task.id, **begun)
    connection.execute(statement.on_conflict_do_update(index_elements=["task_id"], set_=begun))
    return True
