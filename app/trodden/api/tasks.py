from starlette.requests import Request

from trodden.api.paging import Page, PagingQuery
from trodden.api.task_schemas import PathView, SharedStepView, StepView, TaskHeadline, TaskView
from trodden.domain.fields import Json, TaskName
from trodden.domain.settings import PATH_SETTINGS, TaskChange
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.roles import (
    ADMINS,
    ORCHESTRATORS,
    READERS,
    SCOPED,
    caller_of,
    forbidden,
    guarded_router,
    scope_of,
)
from trodden.runtime.global_state import GlobalState
from trodden.runtime.linked_tasks import LinkedTasks
from trodden.runtime.suggestions import Suggestions
from trodden.runtime.task_cache import TaskCache
from trodden.storage.database import Database
from trodden.storage.locks import standing_lock
from trodden.storage.scopes import tasks_in
from trodden.tasks import views
from trodden.tasks.changes import TaskEditor
from trodden.tasks.overview import Overview

router = guarded_router("tasks")


@router.get("/tasks", response_model=Page[TaskHeadline], openapi_extra=READERS | SCOPED)
async def list_tasks(request: Request, paging: PagingQuery) -> Json:
    """In order of name."""
    rows = await provide(request, Database).read(
        tasks_in, scope_of(request), paging.mark(str) or "", paging.limit
    )
    summaries = await provide(request, Overview).summaries(rows)
    return paging.of_rows(
        rows,
        lambda row: row.name,
        lambda row: (
            views.headline(row.name, summaries[row.id], standing_lock(row)) | {"outcomes": row.outcomes}
        ),
    )


@router.put("/tasks/{task}", response_model=TaskView, openapi_extra=ORCHESTRATORS | bodies.takes(TaskChange))
async def put_task(request: Request, task: TaskName) -> Json:
    """Make a task or change it, keeping its history. An orchestrator may only declare paths."""
    caller, change = caller_of(request), await bodies.read(request, TaskChange)
    if caller.role != "admin" and (others := sorted(change.model_fields_set - PATH_SETTINGS - {"reason"})):
        raise forbidden(caller.role, f"admin, to set {', '.join(others)}")
    changed = await provide(request, TaskEditor).change(task, change, caller)
    return await changed.read(views.task_view)


@router.get("/tasks/{task}", response_model=TaskView, openapi_extra=READERS)
async def get_task(request: Request, task: TaskName) -> Json:
    return await provide(request, TaskCache).read(task, views.task_view)


@router.delete("/tasks/{task}", status_code=204, openapi_extra=ADMINS)
async def delete_task(request: Request, task: TaskName) -> None:
    """Remove the task with its outcomes and its audit list."""
    await provide(request, TaskEditor).delete(task, caller_of(request).actor)


@router.get("/tasks/{task}/paths", response_model=Page[PathView], openapi_extra=READERS)
async def list_paths(request: Request, task: TaskName, paging: PagingQuery) -> Json:
    """The paths that were run or are named by the task, the highest K first."""
    held = await provide(request, TaskCache).get(task)
    suggested = (await provide(request, Suggestions).of([held.id]))[held.id]
    page = paging.of_all(
        await held.read(lambda state: views.listed_paths(state, suggested)), lambda path: path
    )
    return page | {
        "items": await views.path_views(provide(request, LinkedTasks), held, page["items"], suggested)
    }


@router.get("/tasks/{task}/steps", response_model=Page[StepView], openapi_extra=READERS)
async def list_steps(request: Request, task: TaskName, paging: PagingQuery) -> Json:
    """The most failures first."""
    blocked = provide(request, GlobalState).blocks.steps_in(task)
    return await provide(request, TaskCache).read(
        task,
        lambda state: paging.of_all(
            views.known_steps(state), lambda step: views.step_view(state, step, blocked)
        ),
    )


@router.get("/steps", response_model=Page[SharedStepView], openapi_extra=READERS | SCOPED)
async def list_steps_across_tasks(request: Request, paging: PagingQuery) -> Json:
    """The most failures first."""
    scope, blocks = scope_of(request), provide(request, GlobalState).blocks
    steps = await provide(request, Overview).steps(scope, blocks.steps_seen_by(scope))
    return paging.of_all(steps, lambda step: step)
