"""Settings and blocks as one file, and making the service match such a file in one transaction."""

import time
from dataclasses import dataclass, field
from functools import partial

import orjson
from sqlalchemy import ColumnElement, Connection, select

from trodden.domain.documents import Place
from trodden.domain.errors import Problem, unknown_task
from trodden.domain.fields import Json
from trodden.domain.roles import Caller
from trodden.domain.scope import TaskScope
from trodden.domain.times import seconds_of
from trodden.runtime.executor import Executor
from trodden.runtime.global_state import GlobalState
from trodden.runtime.task_cache import TaskCache
from trodden.storage import blocks, log
from trodden.storage.database import Database
from trodden.storage.scopes import scope_in, within
from trodden.storage.tables import tasks
from trodden.tasks import config_file
from trodden.tasks.changes import change_settings
from trodden.tasks.config_file import BlockEntry, ConfigFile, as_written

# Each is as the file has it, or None if it is not there.
Change = tuple[Json | None, Json | None]


@dataclass
class _Changes:
    tasks: dict[str, Change] = field(default_factory=dict)
    blocks: dict[tuple[str, TaskScope], Change] = field(default_factory=dict)
    appended: list[log.Appended] = field(default_factory=list)

    def as_text(self) -> str:
        parts = [(f"task {name}", *change) for name, change in self.tasks.items()]
        parts += [(f"block {step} in {scope}", *change) for (step, scope), change in self.blocks.items()]
        return "".join(f"{line}\n" for part in parts for line in config_file.difference(*part))


@dataclass
class _Rehearsed(Exception):
    """Rolls a dry run back. It has met every check that a real one would."""

    changes: _Changes


@dataclass
class _Refused(Exception):
    """Its line is looked for once the transaction is over."""

    problem: Problem
    place: Place


class Configurer:
    def __init__(self, database: Database, tasks: TaskCache, shared: GlobalState, executor: Executor) -> None:
        self._database, self._tasks, self._shared, self._executor = database, tasks, shared, executor

    async def export(self, scope: TaskScope, task: str | None = None) -> str:
        """One task's file has no `blocks`, so applying it lifts none."""

        def read(connection: Connection) -> tuple[dict[str, Json], list[Json] | None]:
            if task is None:
                return _settings(connection, within(connection, tasks.c.name, scope)), list(
                    _own_blocks(connection, scope).values()
                )
            if not (found := _settings(connection, tasks.c.name == task)):
                raise unknown_task(task)
            return found, None

        found = await self._database.read(read)
        return await self._executor.aside(lambda: config_file.write(*found))

    async def apply(self, content: bytes, caller: Caller, dry_run: bool, reason: str | None) -> Json:
        file = await self._executor.aside(lambda: ConfigFile(content, caller.scope))

        def work(connection: Connection) -> _Changes:
            changes = _Changes()
            # Blocks first, since others who hold both kinds of row take them in this order.
            if file.blocks is not None:
                _match_blocks(connection, file.blocks, caller, reason, changes)
            _match_tasks(connection, file, caller, reason, changes)
            if dry_run:
                raise _Rehearsed(changes)
            return changes

        try:
            changes = await self._shared.change(work)
        except _Rehearsed as rehearsal:
            changes = rehearsal.changes
        except _Refused as refusal:
            raise await self._executor.aside(partial(file.placed, refusal.problem, refusal.place)) from None
        else:
            for appended in changes.appended:
                self._tasks.committed(appended)
        return {
            "dry_run": dry_run,
            "created": [name for name, (before, _) in changes.tasks.items() if before is None],
            "changed": [name for name, (before, _) in changes.tasks.items() if before is not None],
            "blocks": len(changes.blocks),
            "difference": await self._executor.aside(changes.as_text),
        }


def _settings(connection: Connection, which: ColumnElement[bool]) -> dict[str, Json]:
    """By task, in order of name."""
    rows = connection.execute(select(tasks.c.name, tasks.c.settings).where(which).order_by(tasks.c.name))
    return {name: orjson.loads(settings) for name, settings in rows}


def _own_blocks(connection: Connection, scope: TaskScope) -> dict[tuple[str, TaskScope], Json]:
    rows = blocks.load_blocks(connection).in_force(time.time())
    found = {(row.step, scope_in(row.tasks)): row for row in rows if scope.includes(scope_in(row.tasks))}
    return {key: blocks.show_block(found[key], key[1]) for key in sorted(found)}


def _match_tasks(
    connection: Connection, file: ConfigFile, caller: Caller, reason: str | None, changes: _Changes
) -> None:
    known = _settings(connection, tasks.c.name.in_(file.tasks))
    wanted = {
        name: {key: value for key, value in task.changes.items() if value is not None}
        for name, task in file.tasks.items()
    }
    differing = sorted(
        name for name in wanted if name not in known or as_written(known[name]) != wanted[name]
    )
    # All before any is changed, so that new tasks can link to each other; and in order, as other writers do.
    held = [log.hold_task(connection, name, create=True) for name in differing]
    for row in held:
        task = file.tasks[row.name]
        try:
            appended = change_settings(
                connection, row.name, task.changes, task.declared, task.reason or reason, caller
            )
        except Problem as problem:
            raise _Refused(problem, task.place) from None
        if appended.entries:
            changes.appended.append(appended)
            changes.tasks[row.name] = (
                as_written(orjson.loads(row.settings)) if row.seq else None,
                wanted[row.name],
            )


def _match_blocks(
    connection: Connection,
    wanted: dict[tuple[str, TaskScope], BlockEntry],
    caller: Caller,
    reason: str | None,
    changes: _Changes,
) -> None:
    def terms(block: Json) -> Json:
        return {key: block[key] for key in ("reason", "expires_at") if block[key] is not None}

    blocks.end_expired_blocks(connection)
    known = {key: terms(block) for key, block in _own_blocks(connection, caller.scope).items()}
    for step, scope in [key for key in known if key not in wanted]:
        blocks.lift_blocks(connection, step, scope, reason, caller)
        changes.blocks[step, scope] = known[step, scope], None
    for (step, scope), entry in wanted.items():
        if (before := known.get((step, scope))) != (after := terms(entry.model_dump())):
            until = None if entry.expires_at is None else seconds_of(entry.expires_at)
            blocks.put_block(connection, step, scope, until, entry.reason, caller.actor)
            changes.blocks[step, scope] = before, after
