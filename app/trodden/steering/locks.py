"""Setting and ending locks and pins."""

import time
from typing import Annotated

import orjson
from pydantic import AfterValidator, Field
from sqlalchemy import Connection, select

from trodden.domain.errors import Problem
from trodden.domain.fields import Json, Reason, Schema, Steps, Time
from trodden.domain.settings import Settings
from trodden.domain.times import iso, seconds_of
from trodden.server.service import Service
from trodden.state.lock_watch import Lock
from trodden.storage import audit, log
from trodden.storage.tables import tasks


def _check_future(text: str) -> str:
    if seconds_of(text) <= time.time():
        raise ValueError("it has already passed. Give a later time, or null for no expiry.")
    return text


Expiry = Annotated[Time, AfterValidator(_check_future)]


class LockRequest(Schema):
    path: Steps
    k: float = Field(1.0, gt=0, le=1, description="The path's share of recommendations: 1 locks, less pins.")
    reason: Reason | None = None
    expires_at: Expiry | None = None


def standing_lock(task: log.AnyRow) -> Lock | None:
    lock = task.lock and Lock.of(orjson.loads(task.lock))
    return lock if lock and lock.holds(time.time()) else None


async def set_lock(service: Service, task: str, request: LockRequest, actor: str) -> Lock:
    lock, appended = await service.database.write(_set_lock, task, request, actor)
    await service.committed(appended)
    return lock


async def release_lock(service: Service, task: str, reason: str | None, actor: str) -> None:
    await service.committed(await service.database.write(_release, task, reason, actor))


async def end_expired_locks(service: Service) -> None:
    """Memory already goes by the clock. This writes the end down, once, whichever worker is first."""
    due = select(tasks.c.name).where(tasks.c.lock_expires_at <= time.time()).limit(100)
    for name in await service.database.read(lambda connection: connection.scalars(due).all()):
        await service.committed(await service.database.write(_expire, name))


def _set_lock(
    connection: Connection, name: str, request: LockRequest, actor: str
) -> tuple[Lock, log.Appended]:
    _expire(connection, name)
    task = log.hold_task(connection, name)
    declared = Settings(orjson.loads(task.settings)).declared
    if declared is not None and tuple(request.path) not in declared:
        detail = f"path: task {name!r} does not declare it. Declare it first, or lock a declared path."
        raise Problem(409, "undeclared-path", detail)
    terms, standing = request.model_dump(), standing_lock(task)
    if standing is not None and terms.items() <= standing.stored.items():
        return standing, log.unchanged(task)
    return write_lock(connection, task, terms, "lock.set" if request.k == 1 else "pin.set", actor)


def write_lock(
    connection: Connection, task: log.AnyRow, terms: Json, action: str, actor: str
) -> tuple[Lock, log.Appended]:
    now = time.time()
    lock = Lock.of(terms | {"actor": actor, "at": iso(now)})
    detail = {key: terms[key] for key in ("path", "k", "expires_at")}
    audit.record(connection, action, actor, terms["reason"], detail, task)
    columns = {"lock": log.to_text(lock.stored), "lock_expires_at": lock.expires_at}
    return lock, log.append(connection, task, log.LOCK, {"lock": lock.stored, "at": now}, **columns)


def _release(connection: Connection, name: str, reason: str | None, actor: str) -> log.Appended:
    task = log.hold_task(connection, name)
    if standing_lock(task) is None:
        return _expire(connection, name)
    return _end(connection, task, "released", reason, actor)


def _expire(connection: Connection, name: str) -> log.Appended:
    task = log.hold_task(connection, name)
    if task.lock is None or standing_lock(task) is not None:
        return log.unchanged(task)
    return _end(connection, task, "expired", "Its time ran out.", audit.SERVICE)


def _end(connection: Connection, task: log.AnyRow, how: str, reason: str | None, actor: str) -> log.Appended:
    ended = orjson.loads(task.lock)
    action = f"{'lock' if ended['k'] == 1 else 'pin'}.{how}"
    audit.record(connection, action, actor, reason, {"path": ended["path"], "k": ended["k"]}, task)
    change = {"lock": None, "at": time.time()}
    return log.append(connection, task, log.LOCK, change, lock=None, lock_expires_at=None)
