import time
from typing import Annotated, Any, Literal

from fastapi import Query
from pydantic import BaseModel, Field, model_validator
from starlette.requests import Request
from starlette.responses import Response

from trodden.api.conditions import TAGGED, IfMatch, is_answer
from trodden.api.paging import Page, Paging, PagingQuery
from trodden.domain.errors import Problem
from trodden.domain.etags import lock_tag
from trodden.domain.fields import Json, Name, Reason, TaskName
from trodden.domain.lock import BlockRequest, LockRequest, Release, show_lock
from trodden.domain.scope import Patterns
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, READERS, SCOPED, caller_of, guarded_router, scope_of
from trodden.runtime.global_state import GlobalState
from trodden.runtime.task_cache import TaskCache
from trodden.steering.steering import Steering
from trodden.storage import audit, locks
from trodden.storage.database import Database
from trodden.tasks.overview import Overview

router = guarded_router("steering")


class LockView(BaseModel):
    task: str
    path: list[str]
    k: float
    mode: Literal["locked", "pinned"]
    reason: str | None
    actor: str
    at: str
    expires_at: str | None
    degraded: bool = Field(description="The path does clearly worse than it did.")


class _LockBody(LockRequest):
    @model_validator(mode="before")
    @classmethod
    def _without_figures(cls, sent: Any) -> Any:
        figures = LockView.model_fields.keys() - LockRequest.model_fields.keys()
        return {key: sent[key] for key in sent if key not in figures} if is_answer(sent, "actor") else sent


class BlockView(BaseModel):
    step: str
    tasks: list[str] | None = Field(description="Null for every task.")
    reason: str | None
    actor: str
    at: str
    expires_at: str | None


class AuditEntry(BaseModel):
    action: str
    actor: str
    at: str
    reason: str | None
    task: str | None
    step: str | None
    detail: dict[str, Any]


@router.put(
    "/tasks/{task}/lock",
    response_model=LockView,
    responses=TAGGED,
    openapi_extra=ADMINS | bodies.takes(LockRequest),
)
async def set_lock(request: Request, response: Response, task: TaskName, if_match: IfMatch = None) -> Json:
    """Give one path a fixed share of recommendations, whichever learner is asked.

    The answer of GET may be sent back.
    """
    terms = await bodies.read(request, _LockBody)
    lock = await provide(request, Steering).set_lock(task, terms, caller_of(request).actor, if_match)
    response.headers["ETag"] = lock_tag(lock.stored)
    return show_lock(
        task, lock, await provide(request, TaskCache).read(task, lambda state: state.watch.degraded)
    )


@router.get("/tasks/{task}/lock", response_model=LockView, responses=TAGGED, openapi_extra=READERS)
async def get_lock(request: Request, response: Response, task: TaskName) -> Json:
    lock, degraded = await provide(request, TaskCache).read(
        task, lambda state: (state.watch.lock(time.time()), state.watch.degraded)
    )
    if lock is None:
        raise Problem(404, "no-lock", f"task: {task!r} has no lock or pin. Set one with PUT.")
    response.headers["ETag"] = lock_tag(lock.stored)
    return show_lock(task, lock, degraded)


@router.delete(
    "/tasks/{task}/lock", status_code=204, openapi_extra=ADMINS | bodies.takes(Release, required=False)
)
async def release_lock(
    request: Request, task: TaskName, reason: Reason | None = None, if_match: IfMatch = None
) -> None:
    """The reason may come in the query or in a body."""
    reason = (await bodies.read(request, Release)).reason or reason
    await provide(request, Steering).release_lock(task, reason, caller_of(request).actor, if_match)


@router.get("/locks", response_model=Page[LockView], openapi_extra=READERS | SCOPED)
async def list_locks(request: Request, paging: PagingQuery) -> Json:
    rows = await provide(request, Database).read(
        locks.locked_tasks, scope_of(request), paging.mark(str) or "", paging.limit
    )
    summaries = await provide(request, Overview).summaries(rows)

    def show(row: Any) -> Json | None:
        lock = locks.standing_lock(row)
        return None if lock is None else show_lock(row.name, lock, summaries[row.id]["degraded"])

    page = paging.of_rows(rows, lambda row: row.name, show)
    return page | {"items": [item for item in page["items"] if item]}


@router.put(
    "/blocks/{step:path}",
    response_model=BlockView,
    openapi_extra=ADMINS | SCOPED | bodies.takes(BlockRequest, required=False),
)
async def set_block(request: Request, step: Name) -> Json:
    """Take a tool out of some tasks, or all. Its failures meanwhile teach nothing."""
    terms = await bodies.read(request, BlockRequest)
    return await provide(request, Steering).block(step, terms, caller_of(request))


@router.delete(
    "/blocks/{step:path}",
    status_code=204,
    openapi_extra=ADMINS | SCOPED | bodies.takes(Release, required=False),
)
async def lift_block(
    request: Request,
    step: Name,
    reason: Reason | None = None,
    tasks: Annotated[Patterns | None, Query()] = None,
) -> None:
    """The step's block with just these `tasks`; by default, all of its blocks that the key covers."""
    reason = (await bodies.read(request, Release)).reason or reason
    await provide(request, Steering).lift_block(step, tasks, reason, caller_of(request))


@router.get("/blocks", response_model=Page[BlockView], openapi_extra=READERS | SCOPED)
async def list_blocks(request: Request, paging: PagingQuery) -> Json:
    return paging.of_all(provide(request, GlobalState).blocks.seen_by(scope_of(request)), lambda block: block)


@router.get("/tasks/{task}/audit", response_model=Page[AuditEntry], openapi_extra=READERS)
async def list_task_audit(request: Request, task: TaskName, paging: PagingQuery) -> Json:
    """Changes to this task, and blocks of its steps, newest first."""
    return await _audit_page(request, paging, task)


@router.get("/audit", response_model=Page[AuditEntry], openapi_extra=READERS | SCOPED)
async def list_audit(request: Request, paging: PagingQuery) -> Json:
    """Every change, newest first."""
    return await _audit_page(request, paging, None)


async def _audit_page(request: Request, paging: Paging, task: str | None) -> Json:
    scope = scope_of(request)
    rows = await provide(request, Overview).audit(scope, task, paging.limit, paging.mark(int))
    return paging.of_rows(rows, lambda row: row.id, lambda row: audit.show(row, scope))
