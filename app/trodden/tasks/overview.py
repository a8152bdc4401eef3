"""Views across tasks. They read stored summaries, so listing tasks does not load them all."""

import asyncio
from collections.abc import AsyncIterator, Sequence

import orjson
from sqlalchemy import Connection, select

from trodden.domain import limits
from trodden.domain.fields import Json
from trodden.server.service import Service
from trodden.state.snapshot import FORMAT
from trodden.state.summary import summarise
from trodden.state.task_state import TaskState
from trodden.storage.log import AnyRow
from trodden.storage.tables import snapshots, tasks
from trodden.tasks.views import step_counts


def task_rows(connection: Connection, after: str, limit: int) -> Sequence[AnyRow]:
    """In order of name. Settings are left out, since a declaration can be large."""
    query = select(tasks.c.id, tasks.c.name, tasks.c.seq, tasks.c.outcomes, tasks.c.lock)
    return connection.execute(query.where(tasks.c.name > after).order_by(tasks.c.name).limit(limit)).all()


def _stored_summaries(connection: Connection, task_ids: list[int]) -> dict[int, tuple[int, str]]:
    query = select(snapshots.c.task_id, snapshots.c.seq, snapshots.c.summary)
    rows = connection.execute(query.where(snapshots.c.task_id.in_(task_ids), snapshots.c.format == FORMAT))
    return {task_id: (seq, summary) for task_id, seq, summary in rows}


async def summaries_of(service: Service, rows: Sequence[AnyRow]) -> dict[int, Json]:
    """By task id: from memory, else from a snapshot that is up to date, else by loading the task."""
    held = service.shelf.tasks
    absent = [row.id for row in rows if row.name not in held]
    stored = await service.database.read(_stored_summaries, absent) if absent else {}
    summaries = {}
    for position, row in enumerate(rows):
        seq, text = stored.get(row.id, (-1, ""))
        summary = _parsed(text) if seq >= row.seq else None
        if summary is None:
            # A task deleted just now shows as empty.
            memory = held.get(row.name) or await service.shelf.find(row.name) or TaskState(row.id, row.name)
            summary = summarise(memory)
        summaries[row.id] = summary
        if position % 50 == 49:
            await asyncio.sleep(0)
    return summaries


def _parsed(text: str) -> Json | None:
    try:
        summary = orjson.loads(text)
    except ValueError:
        return None
    return summary if isinstance(summary, dict) and "steps" in summary else None


async def every_task(service: Service) -> AsyncIterator[tuple[AnyRow, Json]]:
    """Each task's row and summary, in order of name."""
    after = ""
    while rows := await service.database.read(task_rows, after, limits.PAGE):
        summaries = await summaries_of(service, rows)
        for row in rows:
            yield row, summaries[row.id]
        after = rows[-1].name


async def steps_across_tasks(service: Service, blocked: frozenset[str]) -> list[Json]:
    """The most failures first."""
    totals = {step: [0, 0, 0] for step in blocked}
    async for _, summary in every_task(service):
        for step, (runs, failures) in summary["steps"].items():
            total = totals.setdefault(step, [0, 0, 0])
            total[:] = total[0] + runs, total[1] + failures, total[2] + 1
    ordered = sorted(totals.items(), key=lambda item: (-item[1][1], item[0]))
    return [
        step_counts(step, runs, failures) | {"tasks": used_by, "blocked": step in blocked}
        for step, (runs, failures, used_by) in ordered
    ]
