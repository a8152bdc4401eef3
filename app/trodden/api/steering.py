import time
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import select
from starlette.requests import Request

from trodden.api.paging import Page, Paging, PagingQuery
from trodden.domain.errors import Problem
from trodden.domain.fields import Json, Name, Reason, Schema, TaskName
from trodden.domain.times import seconds_of
from trodden.http import bodies
from trodden.http.roles import ADMINS, READERS, caller_of, guarded_router
from trodden.server.service import Service, service_of
from trodden.state.task_state import TaskState
from trodden.steering import blocks, locks
from trodden.storage import audit
from trodden.storage.tables import tasks
from trodden.tasks.overview import summaries_of
from trodden.tasks.views import known_steps, lock_view, show_lock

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


class BlockRequest(Schema):
    reason: Reason | None = None
    expires_at: locks.Expiry | None = None


class BlockView(BaseModel):
    step: str
    reason: str | None
    actor: str
    at: str
    expires_at: str | None


class Release(Schema):
    reason: Reason | None = None


class AuditEntry(BaseModel):
    action: str
    actor: str
    at: str
    reason: str | None
    task: str | None
    step: str | None
    detail: dict[str, Any]


@router.put(
    "/tasks/{task}/lock", response_model=LockView, openapi_extra=ADMINS | bodies.takes(locks.LockRequest)
)
async def set_lock(request: Request, task: TaskName) -> Json:
    """Give one path a fixed share of recommendations, whichever learner is asked."""
    service, terms = service_of(request), await bodies.read(request, locks.LockRequest)
    lock = await locks.set_lock(service, task, terms, caller_of(request).actor)
    memory = service.shelf.held(task)
    return show_lock(task, lock, memory is not None and memory.watch.degraded(memory.habit))


@router.get("/tasks/{task}/lock", response_model=LockView, openapi_extra=READERS)
async def get_lock(request: Request, task: TaskName) -> Json:
    view = lock_view(await service_of(request).shelf.get(task))
    if view is None:
        raise Problem(404, "no-lock", f"task: {task!r} has no lock or pin. Set one with PUT.")
    return view


@router.delete(
    "/tasks/{task}/lock", status_code=204, openapi_extra=ADMINS | bodies.takes(Release, required=False)
)
async def release_lock(request: Request, task: TaskName, reason: Reason | None = None) -> None:
    """The reason may come in the query or in a body."""
    reason = (await bodies.read(request, Release)).reason or reason
    await locks.release_lock(service_of(request), task, reason, caller_of(request).actor)


@router.get("/locks", response_model=Page[LockView], openapi_extra=READERS)
async def list_locks(request: Request, paging: PagingQuery) -> Json:
    service = service_of(request)
    unexpired = tasks.c.lock_expires_at.is_(None) | (tasks.c.lock_expires_at > time.time())
    query = select(tasks).where(tasks.c.lock.is_not(None), unexpired, tasks.c.name > (paging.mark(str) or ""))
    rows = await service.database.read(
        lambda db: db.execute(query.order_by(tasks.c.name).limit(paging.limit + 1)).all()
    )
    summaries = await summaries_of(service, rows)

    def show(row: Any) -> Json | None:
        lock = locks.standing_lock(row)
        return None if lock is None else show_lock(row.name, lock, summaries[row.id]["degraded"])

    page = paging.of_rows(rows, lambda row: row.name, show)
    return page | {"items": [item for item in page["items"] if item]}


@router.put(
    "/blocks/{step:path}",
    response_model=BlockView,
    openapi_extra=ADMINS | bodies.takes(BlockRequest, required=False),
)
async def set_block(request: Request, step: Name) -> Json:
    """Take a tool out of every task. Its failures meanwhile teach nothing."""
    service, terms = service_of(request), await bodies.read(request, BlockRequest)
    until = None if terms.expires_at is None else seconds_of(terms.expires_at)
    block = await service.database.write(
        blocks.put_block, step, until, terms.reason, caller_of(request).actor
    )
    await service.common_changed()
    return block


@router.delete(
    "/blocks/{step:path}", status_code=204, openapi_extra=ADMINS | bodies.takes(Release, required=False)
)
async def lift_block(request: Request, step: Name, reason: Reason | None = None) -> None:
    service, reason = service_of(request), (await bodies.read(request, Release)).reason or reason
    await service.database.write(blocks.lift_block, step, reason, caller_of(request).actor)
    await service.common_changed()


@router.get("/blocks", response_model=Page[BlockView], openapi_extra=READERS)
async def list_blocks(request: Request, paging: PagingQuery) -> Json:
    rows = service_of(request).common.blocks.in_force(time.time())
    return paging.of_all(sorted(rows, key=lambda row: row.step), blocks.show_block)


@router.get("/tasks/{task}/audit", response_model=Page[AuditEntry], openapi_extra=READERS)
async def list_task_audit(request: Request, task: TaskName, paging: PagingQuery) -> Json:
    """Changes to this task, and blocks of its steps, newest first."""
    service = service_of(request)
    return await _audit_page(service, paging, await service.shelf.get(task))


@router.get("/audit", response_model=Page[AuditEntry], openapi_extra=READERS)
async def list_audit(request: Request, paging: PagingQuery) -> Json:
    """Every change, newest first."""
    return await _audit_page(service_of(request), paging, None)


async def _audit_page(service: Service, paging: Paging, memory: TaskState | None) -> Json:
    task_id, steps = (None, []) if memory is None else (memory.id, known_steps(memory))
    rows = await service.database.read(audit.latest, paging.limit + 1, paging.mark(int), task_id, steps)
    return paging.of_rows(rows, lambda row: row.id, audit.show)
