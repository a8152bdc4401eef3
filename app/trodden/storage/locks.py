"""Setting and ending locks and pins."""

import time

import orjson
from sqlalchemy import Connection, select

from trodden.domain.entries import LOCK, OUTCOME
from trodden.domain.errors import Problem
from trodden.domain.etags import check_match, lock_tag
from trodden.domain.fields import Json
from trodden.domain.lock import Lock, LockRequest
from trodden.domain.scope import TaskScope
from trodden.domain.settings import Settings
from trodden.domain.times import iso
from trodden.storage import audit, log, tables
from trodden.storage.pages import Rows
from trodden.storage.scopes import tasks_in
from trodden.storage.tables import tasks
from trodden_learners.core.run import Path


def standing_lock(task: log.AnyRow) -> Lock | None:
    lock = task.lock and Lock.of(orjson.loads(task.lock))
    return lock if lock and lock.holds(time.time()) else None


def _hold_if(connection: Connection, name: str, if_match: str | None) -> log.AnyRow:
    task = log.hold_task(connection, name)
    lock = standing_lock(task)
    check_match(if_match, lock_tag(lock.stored) if lock else None, "lock")
    return task


def set_lock(
    connection: Connection, name: str, request: LockRequest, actor: str, known: Settings, if_match: str | None
) -> tuple[Lock, log.Appended]:
    expire(connection, name)
    task = _hold_if(connection, name, if_match)
    stored = orjson.loads(task.settings)
    declared = (known if stored == known.stored else Settings(stored)).declared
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
    return lock, log.append(connection, task, LOCK, {"lock": lock.stored, "at": now}, **columns)


def release(
    connection: Connection, name: str, reason: str | None, actor: str, if_match: str | None
) -> log.Appended:
    task = _hold_if(connection, name, if_match)
    if standing_lock(task) is None:
        return expire(connection, name)
    return _end(connection, task, "released", reason, actor)


def expire(connection: Connection, name: str) -> log.Appended:
    task = log.hold_task(connection, name)
    if task.lock is None or standing_lock(task) is not None:
        return log.unchanged(task)
    return _end(connection, task, "expired", "Its time ran out.", audit.SERVICE)


def _end(connection: Connection, task: log.AnyRow, how: str, reason: str | None, actor: str) -> log.Appended:
    ended = orjson.loads(task.lock)
    action = f"{'lock' if ended['k'] == 1 else 'pin'}.{how}"
    audit.record(connection, action, actor, reason, {"path": ended["path"], "k": ended["k"]}, task)
    change = {"lock": None, "at": time.time()}
    return log.append(connection, task, LOCK, change, lock=None, lock_expires_at=None)


def auto_lock(
    connection: Connection, name: str, task_id: int, seq: int, path: Path, reason: str
) -> log.Appended:
    task, entries = log.hold_task(connection, name), tables.log.c
    steered = select(entries.seq).where(
        entries.task_id == task_id, entries.seq > seq, entries.kind != OUTCOME
    )
    # An admin, or another worker, may have got there first.
    if task.id != task_id or task.lock is not None or connection.scalar(steered.limit(1)) is not None:
        return log.unchanged(task)
    terms = {"path": list(path), "k": 1.0, "reason": reason, "expires_at": None}
    return write_lock(connection, task, terms, "lock.auto", audit.SERVICE)[1]


def expired(connection: Connection) -> list[str]:
    """Some of the tasks whose lock has run out."""
    return list(
        connection.scalars(select(tasks.c.name).where(tasks.c.lock_expires_at <= time.time()).limit(100))
    )


def locked_tasks(connection: Connection, scope: TaskScope, after: str, limit: int) -> Rows[log.AnyRow]:
    """In order of name."""
    unexpired = tasks.c.lock_expires_at.is_(None) | (tasks.c.lock_expires_at > time.time())
    return tasks_in(connection, scope, after, limit, tasks.c.lock.is_not(None), unexpired)


def may_auto_lock(connection: Connection, names: list[str]) -> list[str]:
    wanted = tasks.c.name.in_(names) & tasks.c.settings.contains('"auto_lock_at":', autoescape=True)
    return list(connection.scalars(select(tasks.c.name).where(wanted, tasks.c.lock.is_(None))))
