import time

from starlette.requests import Request

from trodden.api.paging import Page, PagingQuery
from trodden.domain.fields import Json, TaskName
from trodden.domain.settings import PATH_SETTINGS, TaskChange
from trodden.http import bodies
from trodden.http.roles import ADMINS, ORCHESTRATORS, READERS, caller_of, forbidden, guarded_router
from trodden.server.service import service_of
from trodden.steering.locks import standing_lock
from trodden.tasks import changes, overview, views
from trodden.tasks.schemas import PathView, SharedStepView, StepView, TaskHeadline, TaskView

router = guarded_router("tasks")


@router.get("/tasks", response_model=Page[TaskHeadline], openapi_extra=READERS)
async def list_tasks(request: Request, paging: PagingQuery) -> Json:
    """In order of name."""
    service = service_of(request)
    rows = await service.database.read(overview.task_rows, paging.mark(str) or "", paging.limit + 1)
    summaries = await overview.summaries_of(service, rows)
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
    return views.task_view(await changes.change_task(service_of(request), task, change, caller.actor))


@router.get("/tasks/{task}", response_model=TaskView, openapi_extra=READERS)
async def get_task(request: Request, task: TaskName) -> Json:
    return views.task_view(await service_of(request).shelf.get(task))


@router.delete("/tasks/{task}", status_code=204, openapi_extra=ADMINS)
async def delete_task(request: Request, task: TaskName) -> None:
    """Remove the task with its outcomes and its audit list."""
    await changes.delete_task(service_of(request), task, caller_of(request).actor)


@router.get("/tasks/{task}/paths", response_model=Page[PathView], openapi_extra=READERS)
async def list_paths(request: Request, task: TaskName, paging: PagingQuery) -> Json:
    """The paths that were run or are named by the task, the highest K first."""
    service = service_of(request)
    memory = await service.shelf.get(task)
    suggested = (await service.suggestions.of([memory.id]))[memory.id]
    return paging.of_all(
        views.listed_paths(memory, suggested), lambda p: views.path_view(memory, p, suggested)
    )


@router.get("/tasks/{task}/steps", response_model=Page[StepView], openapi_extra=READERS)
async def list_steps(request: Request, task: TaskName, paging: PagingQuery) -> Json:
    """The most failures first."""
    service = service_of(request)
    memory, blocked = await service.shelf.get(task), service.common.blocks.steps(time.time())
    return paging.of_all(views.known_steps(memory), lambda step: views.step_view(memory, step, blocked))


@router.get("/steps", response_model=Page[SharedStepView], openapi_extra=READERS)
async def list_steps_across_tasks(request: Request, paging: PagingQuery) -> Json:
    """The most failures first."""
    service = service_of(request)
    steps = await overview.steps_across_tasks(service, service.common.blocks.steps(time.time()))
    return paging.of_all(steps, lambda step: step)
