"""Making, changing and deleting tasks."""

import orjson
from sqlalchemy import Connection, delete, select

from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json
from trodden.domain.settings import DECLARATIONS, Settings, TaskChange
from trodden.server.service import Service
from trodden.state.task_state import TaskState
from trodden.steering.locks import standing_lock
from trodden.storage import audit, log
from trodden.storage.tables import tasks

# A longer declaration is audited by its size. The log has it whole.
MAX_AUDITED_CHARACTERS = 4000


async def change_task(service: Service, name: str, change: TaskChange, actor: str) -> TaskState:
    appended = await service.database.write(_change, name, change.changes(), change.reason, actor)
    return await service.committed(appended) or await service.shelf.get(name)


async def delete_task(service: Service, name: str, actor: str) -> None:
    task_id = await service.database.write(_delete, name, actor)
    service.hints.tell(task_id)
    await service.shelf.forget(name, task_id)


def _change(connection: Connection, name: str, changes: Json, reason: str | None, actor: str) -> log.Appended:
    task = log.hold_task(connection, name, create=True)
    before = Settings(orjson.loads(task.settings))
    after = before.changed(changes)
    if changes.get("links"):
        _check_links(connection, name, after.links)
    if task.seq and after.stored == before.stored:
        return log.unchanged(task)
    lock = standing_lock(task)
    if lock is not None and after.declared is not None and lock.path not in after.declared:
        kind = next(kind for kind in DECLARATIONS if kind in after.stored)
        detail = f"{kind}: this leaves out the {lock.mode} path {list(lock.path)}. Keep it, or release it."
        raise Problem(409, "locked", detail)
    detail_of = {
        key: {"from": _brief(before.all[key]), "to": _brief(value)}
        for key, value in after.all.items()
        if value != before.all.get(key)
    }
    audit.record(
        connection, "settings.changed" if task.seq else "task.created", actor, reason, detail_of, task
    )
    return log.append(connection, task, log.SETTINGS, after.stored, settings=log.to_text(after.stored))


def _check_links(connection: Connection, name: str, links: list[str]) -> None:
    if name in links:
        raise invalid("links", f"{name!r} cannot learn from itself. Leave it out.")
    found = set(connection.scalars(select(tasks.c.name).where(tasks.c.name.in_(links))))
    if missing := [link for link in links if link not in found]:
        named = ", ".join(map(repr, missing))
        raise invalid("links", f"there is no task named {named}. Make it first, or leave it out.")


def _brief(value: object) -> object:
    size = len(log.to_text(value))
    return value if size <= MAX_AUDITED_CHARACTERS else f"({size:,} characters)"


def _delete(connection: Connection, name: str, actor: str) -> int:
    task = log.hold_task(connection, name)
    connection.execute(delete(tasks).where(tasks.c.id == task.id))
    audit.record(connection, "task.deleted", actor, None, {"task": name, "outcomes": task.outcomes})
    task_id: int = task.id
    return task_id
