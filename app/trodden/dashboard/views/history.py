"""Recent outcomes and the audit trail."""

from typing import Annotated

from fastapi import Query
from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.pages import page_router, render, render_task
from trodden.domain.fields import Json, TaskName
from trodden.domain.reading import shown, verdicts_of
from trodden.http.roles import READERS
from trodden.server.service import Service, service_of
from trodden.state.task_state import TaskState
from trodden.storage import audit
from trodden.storage import outcomes as store
from trodden.tasks.views import known_steps

ROWS = 30

Before = Annotated[int | None, Query(ge=0, lt=2**62)]

router = page_router()


@router.get("/tasks/{task}/outcomes", openapi_extra=READERS)
async def outcomes_page(request: Request, task: TaskName, before: Before = None) -> Response:
    service = service_of(request)
    memory = await service.shelf.get(task)
    rows = await service.database.read(store.standing_outcomes, memory.id, ROWS + 1, before, True)
    outcomes = [
        {"seq": row.seq, "outcome": shown(outcome, task), "verdicts": verdicts_of(outcome)}
        for row in rows[:ROWS]
        if (outcome := store.readable(row.body))
    ]
    older = rows[ROWS - 1].seq if rows[ROWS:] else None
    return render_task(request, memory, "outcomes.html", outcomes=outcomes, older=older)


@router.get("/tasks/{task}/audit", openapi_extra=READERS)
async def task_audit_page(request: Request, task: TaskName, before: Before = None) -> Response:
    service = service_of(request)
    memory = await service.shelf.get(task)
    return render_task(request, memory, "audit.html", **await _trail(service, before, memory))


@router.get("/audit", openapi_extra=READERS)
async def audit_page(request: Request, before: Before = None) -> Response:
    return render(request, "audit.html", **await _trail(service_of(request), before, None))


async def _trail(service: Service, before: int | None, memory: TaskState | None) -> Json:
    task_id, steps = (None, []) if memory is None else (memory.id, known_steps(memory))
    rows = await service.database.read(audit.latest, ROWS + 1, before, task_id, steps)
    entries = [audit.show(row) | {"id": row.id} for row in rows[:ROWS]]
    return {"entries": entries, "older": rows[ROWS - 1].id if rows[ROWS:] else None}
