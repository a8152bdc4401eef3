from typing import Any

from pydantic import model_validator
from starlette.requests import Request
from starlette.responses import Response

from trodden.api.conditions import TAGGED, IfMatch, is_answer
from trodden.api.paging import Page, PagingQuery
from trodden.api.task_schemas import PathView, SharedStepView, StepView, TaskHeadline, TaskView
from trodden.domain.etags import settings_tag
from trodden.domain.fields import Json, TaskName
from trodden.domain.settings import DEFAULTS, PATH_SETTINGS, TaskChange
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
from trodden.runtime.held_task import HeldTask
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


class _TaskBody(TaskChange):
    @model_validator(mode="before")
    @classmethod
    def _without_figures(cls, sent: Any) -> Any:
        if not is_answer(sent, "name"):
            return sent
        # Its defaults were filled in, and must not be frozen into the task.
        return {
            key: None if key in DEFAULTS and value == DEFAULTS[key] else value
            for key, value in sent.items()
            if key not in TaskHeadline.model_fields
        }


async def _tagged_view(task: HeldTask, response: Response) -> Json:
    view, response.headers["ETag"] = await task.read(
        lambda state: (views.task_view(state), settings_tag(state.id, state.settings.stored))
    )
    return view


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


@router.put(
    "/tasks/{task}",
    response_model=TaskView,
    responses=TAGGED,
    openapi_extra=ORCHESTRATORS | bodies.takes(TaskChange),
)
async def put_task(request: Request, response: Response, task: TaskName, if_match: IfMatch = None) -> Json:
    """Make a task or change it, keeping its history. An orchestrator may only declare paths.

    The answer of GET may be sent back, and its figures are then ignored.
    """
    caller, change = caller_of(request), await bodies.read(request, _TaskBody)
    if caller.role != "admin" and (others := sorted(change.model_fields_set - PATH_SETTINGS - {"reason"})):
        raise forbidden(caller.role, f"admin, to set {', '.join(others)}")
    changed = await provide(request, TaskEditor).change(task, change, caller, if_match)
    return await _tagged_view(changed, response)


@router.get("/tasks/{task}", response_model=TaskView, responses=TAGGED, openapi_extra=READERS)
async def get_task(request: Request, response: Response, task: TaskName) -> Json:
    return await _tagged_view(await provide(request, TaskCache).get(task), response)


@router.delete("/tasks/{task}", status_code=204, openapi_extra=ADMINS)
async def delete_task(request: Request, task: TaskName, if_match: IfMatch = None) -> None:
    """Remove the task with its outcomes and its audit list."""
    await provide(request, TaskEditor).delete(task, caller_of(request).actor, if_match)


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
