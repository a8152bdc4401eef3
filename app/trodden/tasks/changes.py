"""Making, changing and deleting tasks."""

import orjson
from sqlalchemy import Connection, delete, select

from trodden.domain.entries import SETTINGS
from trodden.domain.errors import Problem, invalid
from trodden.domain.etags import check_match, settings_tag
from trodden.domain.fields import Json
from trodden.domain.roles import Caller
from trodden.domain.scope import TaskScope
from trodden.domain.settings import DECLARATIONS, Settings, TaskChange, checked_declaration
from trodden.domain.validation import validate
from trodden.runtime.executor import Executor
from trodden.runtime.held_task import HeldTask
from trodden.runtime.task_cache import TaskCache
from trodden.storage import audit, log, tallies
from trodden.storage.database import Database
from trodden.storage.locks import standing_lock
from trodden.storage.tables import tasks
from trodden_learners.core.space import PathSpace

# A longer declaration is audited by its size. The log has it whole.
MAX_AUDITED_CHARACTERS = 4000


class TaskEditor:
    def __init__(self, database: Database, tasks: TaskCache, executor: Executor) -> None:
        self._database, self._tasks, self._executor = database, tasks, executor

    async def change(
        self, name: str, change: TaskChange, caller: Caller, if_match: str | None = None
    ) -> HeldTask:
        changes, declared = change.changes(), None
        if any(changes.get(kind) is not None for kind in DECLARATIONS):
            # It can take seconds, so it is checked before the transaction and not in it.
            declared = await self._executor.sized(change.effort, lambda: checked_declaration(changes))
        elif (
            change.baseline
            and changes.keys().isdisjoint(DECLARATIONS)
            and (task := await self._tasks.find(name))
        ):
            declared = await task.read(lambda state: state.settings.declared)
        self._tasks.committed(
            await self._database.write(
                change_settings, name, changes, declared, change.reason, caller, if_match
            )
        )
        return await self._tasks.get(name)

    async def set_link(self, name: str, other: str, linked: bool, caller: Caller) -> None:
        """Adds or removes one link, and keeps any that were made meanwhile."""
        self._tasks.committed(await self._database.write(_set_link, name, other, linked, caller))

    async def delete(self, name: str, actor: str, if_match: str | None = None) -> None:
        await self._tasks.deleted(name, await self._database.write(_delete, name, actor, if_match))


def change_settings(
    connection: Connection,
    name: str,
    changes: Json,
    declared: PathSpace | None,
    reason: str | None,
    caller: Caller,
    if_match: str | None = None,
) -> log.Appended:
    """`declared` is the declaration's space, if the changes hold a declaration or a baseline."""
    task = log.hold_task(connection, name, create=True)
    before = Settings(orjson.loads(task.settings))
    check_match(if_match, settings_tag(task.id, before.stored) if task.seq else None, "task")
    after = before.changed(changes)
    if changes.get("links"):
        # Those that it has may be to a task since deleted, or made by a key that covers more.
        added = [link for link in after.links if link not in before.links]
        _check_links(connection, name, added, caller.scope)
    if task.seq and after.all == before.all and after.stored.keys() <= before.stored.keys():
        return log.unchanged(task)
    if declared is not None and (kind := next((kind for kind in DECLARATIONS if kind in after.stored), None)):
        lock = standing_lock(task)
        if lock is not None and lock.path not in declared:
            detail = (
                f"{kind}: this leaves out the {lock.mode} path {list(lock.path)}. Keep it, or release it."
            )
            raise Problem(409, "locked", detail)
        for path in after.baseline.paths if after.baseline else ():
            if path not in declared:
                field = "baseline.paths" if "baseline" in changes else kind
                raise invalid(
                    field, f"the baseline's path {list(path)} is not declared. Declare it, or take it out."
                )
    detail_of = {
        key: {"from": _brief(before.all[key]), "to": _brief(value)}
        for key, value in after.all.items()
        if value != before.all.get(key)
    }
    audit.record(
        connection, "settings.changed" if task.seq else "task.created", caller.actor, reason, detail_of, task
    )
    columns = {"settings": log.to_text(after.stored), "retain_days": after.all["retain_days"]}
    return log.append(connection, task, SETTINGS, after.stored, **columns)


def _set_link(connection: Connection, name: str, other: str, linked: bool, caller: Caller) -> log.Appended:
    links = Settings(orjson.loads(log.hold_task(connection, name).settings)).links
    links = list(dict.fromkeys([*links, other])) if linked else [link for link in links if link != other]
    changes = validate({"links": links}, TaskChange).changes()
    return change_settings(connection, name, changes, None, None, caller)


def _check_links(connection: Connection, name: str, links: list[str], scope: TaskScope) -> None:
    if name in links:
        raise invalid("links", f"{name!r} cannot learn from itself. Leave it out.")
    found = set(connection.scalars(select(tasks.c.name).where(tasks.c.name.in_(links))))
    if missing := [link for link in links if link not in found or link not in scope]:
        named = ", ".join(map(repr, missing))
        raise invalid("links", f"there is no task named {named}. Make it first, or leave it out.")


def _brief(value: object) -> object:
    size = len(log.to_text(value))
    return value if size <= MAX_AUDITED_CHARACTERS else f"({size:,} characters)"


def _delete(connection: Connection, name: str, actor: str, if_match: str | None) -> int:
    task = log.hold_task(connection, name)
    check_match(if_match, settings_tag(task.id, orjson.loads(task.settings)), "task")
    connection.execute(delete(tasks).where(tasks.c.id == task.id))
    tallies.forget_task(connection, name)
    detail = {"task": name, "outcomes": task.outcomes}
    audit.record(connection, "task.deleted", actor, None, detail, scope=TaskScope.of([name]))
    task_id: int = task.id
    return task_id
