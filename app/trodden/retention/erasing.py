"""Erasing a user, or a guided run, from every table.

A user's erasure is written down before it begins. That turns their late outcomes away, and lets any worker
finish it. Each of its steps may be done twice.
"""

import asyncio
import contextlib
from collections.abc import Collection
from functools import partial

from pydantic import BaseModel, Field
from sqlalchemy import Connection, delete, select

from trodden.domain.decision import Signer
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.scope import TaskScope
from trodden.retention import erasing_outcomes as outcomes
from trodden.retention import erasing_traces as traces
from trodden.runs import store as run_store
from trodden.runs.state import Brief
from trodden.runtime.single_flight import SingleFlight
from trodden.runtime.task_cache import TaskCache
from trodden.storage import audit, erasures, rewrites
from trodden.storage.database import Database
from trodden.storage.erasures import Erasure
from trodden.storage.log import AnyRow, Appended, names_user
from trodden.storage.scopes import within
from trodden.storage.tables import runs, tasks

TASKS_AT_ONCE, RUNS_AT_ONCE = 200, 100
# The answer waits this long for the worker's own memory to be rebuilt. The database is clean by then.
RENEWAL_SECONDS = 5


class Erased(BaseModel):
    """How much was found."""

    outcomes: int = Field(description="Those retracted or since given to another user too.")
    runs: int
    traces: int


class Eraser:
    def __init__(self, database: Database, tasks: TaskCache, signer: Signer) -> None:
        self._database, self._tasks, self._signer = database, tasks, signer
        self._jobs: SingleFlight[Erased] = SingleFlight()

    async def erase_user(self, user: str, scope: TaskScope, actor: str) -> Erased:
        erasure = await self._database.write(erasures.begin, user, scope, actor)
        return await self._jobs.run(erasure.id, partial(self._carry_out, erasure))

    async def erase_run(self, run_id: str, actor: str) -> None:
        if appended := await self._database.write(_erase_run, run_id, actor):
            self._tasks.committed(appended)
            await self._await_renewal([appended.task])

    async def erase_late_spans(self, found: list[tuple[str, Json]]) -> None:
        """Of traces' ids and outcomes. Intake has turned away erased users' outcomes, but not their spans."""
        for erasure, trace_ids in (await self._database.read(traces.late, self._signer, found)).items():
            await self._database.write(traces.erase, erasure, self._signer, trace_ids)

    async def finish_abandoned(self) -> None:
        for erasure in await self._database.read(erasures.abandoned):
            await self._jobs.run(erasure.id, partial(self._carry_out, erasure))

    async def _carry_out(self, erasure: Erasure) -> Erased:
        read, write = self._database.read, self._database.write
        # Runs and traces go first, since they make outcomes.
        numbers = await read(_runs_of, erasure)
        for start in range(0, len(numbers), RUNS_AT_ONCE):
            await write(_delete_runs, erasure, numbers[start : start + RUNS_AT_ONCE])
        after: str | None = ""
        while after is not None:
            suspects, after = await read(traces.suspects, erasure.user, self._signer, after)
            if suspects:
                await write(traces.erase, erasure, self._signer, suspects)
        rewritten, last = set(), ""
        while page := await write(_settled_tasks, erasure, last):
            for task_id in await read(outcomes.tasks_naming, erasure.user, [row.id for row in page]):
                while appended := await write(outcomes.erase_some, erasure, task_id):
                    self._tasks.committed(appended)
                    rewritten.add(appended.task)
            last = page[-1].name
        counts = await write(erasures.finish, erasure)
        await self._await_renewal(rewritten)
        return Erased(**counts)

    async def _await_renewal(self, names: Collection[str]) -> None:
        with contextlib.suppress(Problem, TimeoutError):
            async with asyncio.timeout(RENEWAL_SECONDS):
                for name in names:
                    await self._tasks.renewed(name)


def _settled_tasks(connection: Connection, erasure: Erasure, after: str) -> list[AnyRow]:
    """The next few. Locking them waits for the outcomes that were let in just before the erasure began."""
    covered = within(connection, tasks.c.name, erasure.scope)
    query = select(tasks.c.id, tasks.c.name).where(tasks.c.name > after, covered).order_by(tasks.c.name)
    page = list(connection.execute(query.limit(TASKS_AT_ONCE).with_for_update(read=True)))
    erasures.note(connection, erasure)
    return page


def _runs_of(connection: Connection, erasure: Erasure) -> list[int]:
    """By number."""
    query = select(runs.c.number, runs.c.brief).join(tasks)
    query = query.where(
        within(connection, tasks.c.name, erasure.scope), names_user(runs.c.brief, erasure.user)
    )
    return [number for number, brief in connection.execute(query) if _is_theirs(brief, erasure.user)]


def _is_theirs(brief: str, user: str) -> bool:
    """Another's context may hold the same words. One that is damaged goes."""
    try:
        return Brief.model_validate_json(brief).user == user
    except ValueError:
        return True


def _delete_runs(connection: Connection, erasure: Erasure, numbers: list[int]) -> None:
    erasures.note(
        connection, erasure, runs=connection.execute(delete(runs).where(runs.c.number.in_(numbers))).rowcount
    )


def _erase_run(connection: Connection, run_id: str, actor: str) -> Appended | None:
    task_id = connection.scalar(select(runs.c.task_id).where(runs.c.id == run_id))
    if task_id is None or (task := rewrites.hold(connection, task_id)) is None:
        raise run_store.unknown_run(run_id)
    # Locked, so that no step closes another attempt meanwhile.
    connection.execute(select(runs.c.number).where(runs.c.id == run_id).with_for_update())
    run = run_store.load(connection, run_id)
    connection.execute(delete(runs).where(runs.c.number == run.number))
    # Those that it still owes are among them, and another worker may be about to report one.
    erased, appended = outcomes.erase_by_id(connection, task, run.outcome_ids)
    audit.record(connection, "run.erased", actor, None, {"outcomes": erased}, task)
    return appended
