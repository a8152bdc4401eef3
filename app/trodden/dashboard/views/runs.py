"""The dashboard's lists of runs, and the page of one run."""

from typing import Annotated

from fastapi import Query
from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.pages import page_router, render, render_task
from trodden.dashboard.views.open_ended import chance_chart
from trodden.domain.fields import Json, Name, TaskName
from trodden.http.parts import provide
from trodden.http.roles import READERS, SCOPED, scope_of
from trodden.runs import ledger, store, views
from trodden.runs.context import compile_context
from trodden.storage.database import Database

ROWS, MILESTONES = 30, 10

Before = Annotated[int | None, Query(ge=0, lt=2**62)]

router = page_router()


@router.get("/runs", openapi_extra=READERS | SCOPED)
async def runs_page(request: Request, before: Before = None) -> Response:
    return render(request, "runs/all.html", **await _listed(request, before, None))


@router.get("/tasks/{task}/runs", openapi_extra=READERS)
async def task_runs_page(request: Request, task: TaskName, before: Before = None) -> Response:
    return await render_task(request, task, "runs/of_task.html", **await _listed(request, before, task))


async def _listed(request: Request, before: int | None, task: str | None) -> Json:
    found = await provide(request, Database).read(store.latest, scope_of(request), ROWS, before, task, None)
    older = found[-1].number if found.more else None
    return {"rows": [views.headline(run) for run in found], "older": older}


@router.get("/runs/{id}", openapi_extra=READERS)
async def run_page(request: Request, id: Name, before: Before = None) -> Response:
    read = provide(request, Database).read
    run = await read(store.load, id)
    last = min(run.state.steps, before - 1) if before else run.state.steps
    steps = await read(store.events, run, store.STEP, last - ROWS, last)
    milestones = await read(store.milestones, run)
    return render(
        request,
        "runs/run.html",
        run=views.whole(run),
        context=compile_context(run),
        chances=chance_chart(chances) if len(chances := run.state.route.chances) > 1 else None,
        steps=steps[::-1],
        older=last - ROWS + 1 if last > ROWS else None,
        milestones=milestones[-MILESTONES:],
        chain=ledger.verify(run, milestones),
    )
