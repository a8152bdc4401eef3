"""Recent outcomes and the audit trail."""

from typing import Annotated

from fastapi import Query
from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.pages import page_router, render, render_task
from trodden.domain.errors import Problem
from trodden.domain.fields import Json, TaskName
from trodden.domain.outcome import OutcomeFilter
from trodden.domain.reading import readable, shown, verdicts_of
from trodden.domain.validation import validate
from trodden.http.parts import provide
from trodden.http.roles import READERS, SCOPED, scope_of
from trodden.runtime.task_cache import TaskCache
from trodden.state.open_ended import is_open_ended
from trodden.storage import audit
from trodden.storage import outcomes as store
from trodden.storage.database import Database
from trodden.tasks.overview import Overview

ROWS = 30

Before = Annotated[int | None, Query(ge=0, lt=2**62)]

_NOTHING: Json = {"filtered": True, "jobs": [], "job": None, "user": None, "older": None}

router = page_router()


@router.get("/tasks/{task}/outcomes", openapi_extra=READERS)
async def outcomes_page(request: Request, task: TaskName, before: Before = None) -> Response:
    task_id = (await provide(request, TaskCache).get(task)).id
    given = {name: text for name in OutcomeFilter.model_fields if (text := request.query_params.get(name))}
    try:
        wanted = validate(given, OutcomeFilter)
    except Problem as problem:
        return await render_task(request, task, "outcomes.html", problem, **_NOTHING)
    rows = await provide(request, Database).read(store.standing_outcomes, task_id, ROWS, before, True, wanted)
    outcomes = [
        {"seq": row.seq, "outcome": shown(outcome, task), "verdicts": verdicts_of(outcome)}
        for row in rows
        if (outcome := readable(row.body))
    ]
    older = rows[-1].seq if rows.more else None
    return await render_task(
        request,
        task,
        "outcomes.html",
        view=lambda state: {"open_ended": is_open_ended(state)},
        jobs=_by_job(outcomes),
        job=wanted.job,
        user=wanted.user,
        filtered=bool(given),
        older=older,
    )


def _by_job(rows: list[Json]) -> list[list[Json]]:
    """Each job stands where its latest outcome did, with its attempts in order."""
    jobs: dict[str | int, list[Json]] = {}
    for row in rows:
        jobs.setdefault(row["outcome"].get("job", row["seq"]), []).append(row)
    return [
        sorted(own, key=lambda row: (len(row["outcome"].get("tried", ())), row["seq"]))
        for own in jobs.values()
    ]


@router.get("/tasks/{task}/audit", openapi_extra=READERS)
async def task_audit_page(request: Request, task: TaskName, before: Before = None) -> Response:
    return await render_task(request, task, "audit.html", **await _trail(request, before, task))


@router.get("/audit", openapi_extra=READERS | SCOPED)
async def audit_page(request: Request, before: Before = None) -> Response:
    return render(request, "audit.html", **await _trail(request, before, None))


async def _trail(request: Request, before: int | None, task: str | None) -> Json:
    rows = await provide(request, Overview).audit(scope_of(request), task, ROWS, before)
    entries = [audit.show(row, scope_of(request)) | {"id": row.id} for row in rows]
    return {"entries": entries, "older": rows[-1].id if rows.more else None}
