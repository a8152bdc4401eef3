"""Everything stored, as JSON Lines that `trodden import` reads back."""

from collections.abc import AsyncIterator

import orjson
from sqlalchemy import Connection

from trodden.domain import limits
from trodden.domain.fields import Json
from trodden.domain.lock import LockRequest
from trodden.domain.reading import readable, shown
from trodden.domain.scope import TaskScope
from trodden.domain.settings import Settings
from trodden.runtime.global_state import GlobalState
from trodden.storage import log
from trodden.storage import outcomes as store
from trodden.storage.database import Database
from trodden.storage.locks import standing_lock
from trodden.storage.scopes import tasks_in


class Exporter:
    def __init__(self, database: Database, shared: GlobalState) -> None:
        self._database, self._shared = database, shared

    async def lines(self, scope: TaskScope, task: str | None) -> AsyncIterator[bytes]:
        """Any refusal comes here, since an error has its own status only before the first line."""
        if task is not None:
            return self._task_lines(await self._database.read(log.task_id_of, task), task)
        await self._shared.reload()
        return self._all_lines(scope)

    async def _all_lines(self, scope: TaskScope) -> AsyncIterator[bytes]:
        after = ""
        while rows := await self._database.read(tasks_in, scope, after, limits.PAGE):
            for row in rows:
                async for lines in self._task_lines(row.id, row.name):
                    yield lines
            after = rows[-1].name
        for block in self._shared.blocks.seen_by(scope):
            # Without `tasks` where it can be, so that an earlier release reads it.
            told = ("step", "reason", "expires_at", *(["tasks"] if block["tasks"] else []))
            yield _line({"type": "block"} | {key: block[key] for key in told})

    async def _task_lines(self, task_id: int, name: str) -> AsyncIterator[bytes]:
        def read(connection: Connection, after: int) -> tuple[int, bytes] | None:
            rows = store.standing_outcomes(connection, task_id, limits.PAGE, after)
            outcomes = filter(None, (readable(row.body) for row in rows))
            return (
                (rows[-1].seq, b"".join(_line(shown(outcome, name)) for outcome in outcomes))
                if rows
                else None
            )

        after = 0
        while page := await self._database.read(read, after):
            after, lines = page
            yield lines
        # After the outcomes, so that importing them cannot count against a lock that came later.
        if task := await self._database.read(log.find_task, name):
            lock = standing_lock(task)
            terms = lock and {key: lock.stored[key] for key in LockRequest.model_fields}
            settings = Settings(orjson.loads(task.settings)).in_effect()
            yield _line({"type": "task", "task": name, "settings": settings, "lock": terms})


def _line(record: Json) -> bytes:
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
