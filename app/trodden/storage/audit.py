"""Who changed what, and why."""

import time
from collections.abc import Callable, Collection

import orjson
from sqlalchemy import ColumnElement, Connection, insert, select, true

from trodden.domain.fields import Json
from trodden.domain.scope import EVERY_TASK, TaskScope
from trodden.domain.times import iso
from trodden.storage.log import AnyRow, to_text
from trodden.storage.pages import Rows, read_page
from trodden.storage.scopes import scope_in, stored, within
from trodden.storage.tables import audit

# The actor of a change that nobody asked for: an expiry or an auto-lock.
SERVICE = "trodden"

_TASKLESS, _OF_BLOCKS = audit.c.task_id.is_(None), audit.c.step.is_not(None)


def record(
    connection: Connection,
    action: str,
    actor: str,
    reason: str | None,
    detail: Json,
    task: AnyRow | None = None,
    step: str | None = None,
    scope: TaskScope = EVERY_TASK,
) -> None:
    """An entry without a task is shown only to the keys that cover its `scope`."""
    row = {"action": action, "actor": actor, "at": time.time(), "reason": reason, "detail": to_text(detail)}
    if task is not None:
        row |= {"task_id": task.id, "task": task.name}
    connection.execute(insert(audit).values(step=step, tasks=stored(scope), **row))


def latest(connection: Connection, scope: TaskScope, limit: int, before: int | None) -> Rows[AnyRow]:
    """Newest first: what was changed within the scope, and the blocks that reach into it."""
    if scope.is_everything:
        return _page(connection, limit, before, true())
    own = within(connection, audit.c.task, scope) | _scoped(connection, scope.includes)
    blocks = _OF_BLOCKS & _scoped(connection, lambda theirs: theirs.seen_by(scope) is not None)
    return _page(connection, limit, before, own | blocks)


def latest_of_task(
    connection: Connection, task_id: int, name: str, steps: Collection[str], limit: int, before: int | None
) -> Rows[AnyRow]:
    """Newest first: its own entries, and the blocks of its steps."""
    blocks = audit.c.step.in_(list(steps)[:20_000]) & _scoped(connection, lambda theirs: name in theirs)
    return _page(connection, limit, before, (audit.c.task_id == task_id) | blocks)


def _scoped(connection: Connection, wanted: Callable[[TaskScope], bool]) -> ColumnElement[bool]:
    """The entries without a task whose scope is wanted. SQL cannot compare patterns, but they are few."""
    known = connection.scalars(select(audit.c.tasks).distinct().where(_TASKLESS, audit.c.tasks.is_not(None)))
    chosen = audit.c.tasks.in_([text for text in known if wanted(scope_in(text))][:10_000])
    return _TASKLESS & (chosen | audit.c.tasks.is_(None) if wanted(EVERY_TASK) else chosen)


def _page(connection: Connection, limit: int, before: int | None, which: ColumnElement[bool]) -> Rows[AnyRow]:
    query = select(audit).where(which)
    if before is not None:
        query = query.where(audit.c.id < before)
    return read_page(connection, query, limit, audit.c.id.desc())


def show(row: AnyRow, viewer: TaskScope) -> Json:
    detail = orjson.loads(row.detail)
    if row.step is not None and row.tasks and (seen := scope_in(row.tasks).seen_by(viewer)):
        detail["tasks"] = seen.shown
    return {
        "action": row.action,
        "actor": row.actor,
        "at": iso(row.at),
        "reason": row.reason,
        "task": row.task,
        "step": row.step,
        "detail": detail,
    }
