"""Scopes in columns and in queries."""

import re
from functools import lru_cache
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, or_, true

from trodden.domain.scope import TaskScope, as_glob
from trodden.storage.log import task_rows
from trodden.storage.pages import AnyRow, Rows
from trodden.storage.tables import tasks


def stored(scope: TaskScope) -> str | None:
    """Null for every task, as in the rows of releases that had no scopes."""
    return None if scope.is_everything else orjson.dumps(scope.patterns).decode()


@lru_cache(maxsize=4096)
def scope_in(column: str | None) -> TaskScope:
    return TaskScope.of(orjson.loads(column) if column else None)


def within(connection: Connection, name: ColumnElement[str], scope: TaskScope) -> ColumnElement[bool]:
    """Whether the scope has the task of this name."""
    if scope.is_everything:
        return true()
    if connection.dialect.name == "sqlite":
        # Its LIKE ignores case.
        return or_(*(name.bool_op("GLOB")(as_glob(pattern)) for pattern in scope.patterns))
    escaped = (re.sub(r"[%_/]", r"/\g<0>", pattern) for pattern in scope.patterns)
    return or_(*(name.like(pattern.replace("*", "%"), escape="/") for pattern in escaped))


def tasks_in(connection: Connection, scope: TaskScope, after: str, limit: int, *where: Any) -> Rows[AnyRow]:
    """A page of `task_rows`."""
    return task_rows(connection, after, limit, within(connection, tasks.c.name, scope), *where)
