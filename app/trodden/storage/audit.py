"""Who changed what, and why."""

import time
from collections.abc import Collection

import orjson
from sqlalchemy import Connection, insert, or_, select

from trodden.domain.fields import Json
from trodden.domain.times import iso
from trodden.storage.log import AnyRow, to_text
from trodden.storage.pages import Rows, read_page
from trodden.storage.tables import audit

# The actor of a change that nobody asked for: an expiry or an auto-lock.
SERVICE = "trodden"


def record(
    connection: Connection,
    action: str,
    actor: str,
    reason: str | None,
    detail: Json,
    task: AnyRow | None = None,
    step: str | None = None,
) -> None:
    row = {"action": action, "actor": actor, "at": time.time(), "reason": reason, "detail": to_text(detail)}
    if task is not None:
        row |= {"task_id": task.id, "task": task.name}
    connection.execute(insert(audit).values(step=step, **row))


def latest(
    connection: Connection,
    limit: int,
    before: int | None = None,
    task_id: int | None = None,
    steps: Collection[str] = (),
) -> Rows[AnyRow]:
    """Newest first. For a task: its own entries, and the blocks of its steps."""
    query = select(audit)
    if before is not None:
        query = query.where(audit.c.id < before)
    if task_id is not None:
        query = query.where(or_(audit.c.task_id == task_id, audit.c.step.in_(list(steps)[:20_000])))
    return read_page(connection, query, limit, audit.c.id.desc())


def show(row: AnyRow) -> Json:
    return {
        "action": row.action,
        "actor": row.actor,
        "at": iso(row.at),
        "reason": row.reason,
        "task": row.task,
        "step": row.step,
        "detail": orjson.loads(row.detail),
    }
