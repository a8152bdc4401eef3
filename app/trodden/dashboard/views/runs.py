"""The dashboard's lists of runs, and the page of one run."""

from typing import Annotated, Literal, get_args

from fastapi import Query
from pydantic import AfterValidator, BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.pages import page_router, redirect, render, render_task
from trodden.dashboard.views.open_ended import chance_chart
from trodden.domain.fields import Json, Name, TaskName, check_text
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, READERS, SCOPED, caller_of, scope_of
from trodden.retention.erasing import Eraser
from trodden.runs import ledger, store, views
from trodden.runs.context import compile_context
from trodden.runs.schemas import Status
from trodden.runs.state import GuidedRun
from trodden.storage.database import Database

ROWS, MILESTONES = 30, 10

Before = Annotated[int | None, Query(ge=0, lt=2**62)]

router = page_router()


class Wanted(BaseModel):
    before: Before = None
    status: Literal[Status, ""] = ""
    q: Annotated[str, Field(max_length=200), AfterValidator(check_text)] = ""


@router.get("/runs", openapi_extra=READERS | SCOPED)
async def runs_page(request: Request, wanted: Annotated[Wanted, Query()]) -> Response:
    return render(request, "runs/all.html", **await _listed(request, wanted, None))


@router.get("/tasks/{task}/runs", openapi_extra=READERS)
async def task_runs_page(request: Request, task: TaskName, wanted: Annotated[Wanted, Query()]) -> Response:
    return await render_task(request, task, "runs/of_task.html", **await _listed(request, wanted, task))


async def _listed(request: Request, wanted: Wanted, task: str | None) -> Json:
    found = await provide(request, Database).read(
        store.latest, scope_of(request), ROWS, wanted.before, task, wanted.status or None, wanted.q.split()
    )
    older = found[-1].number if found.more else None
    rows = [views.headline(run) | _trouble(run) for run in found]
    return {"rows": rows, "older": older, "statuses": get_args(Status)}


def _trouble(run: GuidedRun) -> Json:
    route, seen = run.state.route, run.state.working.facts
    return {
        "just_failed": seen[-1].step if seen and not seen[-1].success else None,
        "dead_end": route.dead_end,
        "unreached": route.unreached if route.dead_end else [],
    }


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
        run=views.whole(run) | _trouble(run),
        context=compile_context(run),
        chances=chance_chart(chances) if len(chances := run.state.route.chances) > 1 else None,
        steps=steps[::-1],
        older=last - ROWS + 1 if last > ROWS else None,
        milestones=milestones[-MILESTONES:],
        chain=ledger.verify(run, milestones),
    )


@router.post("/runs/{id}", openapi_extra=ADMINS)
async def erase_run(request: Request, id: Name) -> Response:
    await provide(request, Eraser).erase_run(id, caller_of(request).actor)
    return redirect(request, "/runs", "The run is erased.")
