"""Making, revoking and recognising keys."""

import contextlib
import time

from pydantic import Field
from sqlalchemy import Connection

from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json, Name, Schema
from trodden.domain.roles import Caller, Role
from trodden.domain.scope import Patterns, TaskScope
from trodden.runtime.global_state import GlobalState
from trodden.runtime.single_flight import SingleFlight
from trodden.storage import keys, sessions
from trodden.storage.database import Database
from trodden.storage.global_version import raise_global_version
from trodden.storage.log import AnyRow

# A form that is sent again shows its key again for so long.
SHOWN_SECONDS = 600


class KeyRequest(Schema):
    role: Role
    name: Name | None = Field(None, description="Who or what holds it, for the audit list.")
    tasks: Patterns | None = Field(None, description="The tasks that it covers; by default, all.")


class Keys:
    def __init__(self, database: Database, shared: GlobalState) -> None:
        self._database, self._shared = database, shared
        self._reloads: SingleFlight[None] = SingleFlight()

    @property
    def none_yet(self) -> bool:
        return self._shared.keyring.open

    async def all(self, within: TaskScope) -> list[AnyRow]:
        return await self._database.read(keys.all_keys, within)

    async def create(
        self, wanted: KeyRequest, caller: Caller, key: str | None = None, cookie: str | None = None
    ) -> Json:
        """If `key` has just been made, it is shown again. A `cookie` becomes a session of it, at once."""
        scope = TaskScope.of(wanted.tasks)
        caller.scope.check_grant(scope)

        def create(connection: Connection) -> Json:
            raise_global_version(connection)
            if key is not None and (row := keys.find_key(connection, key)):
                if row.revoked_at is not None or row.created_at < time.time() - SHOWN_SECONDS:
                    raise Problem(409, "made", "This form has made its key, which cannot be shown again.")
                return keys.show_key(row) | {"key": key}
            if not keys.has_keys(connection) and (wanted.role != "admin" or not scope.is_everything):
                raise invalid(
                    "role" if wanted.role != "admin" else "tasks",
                    "the first key must be an admin's, for every task, or nobody could manage the server",
                )
            made = keys.create_key(connection, wanted.role, wanted.name, scope, caller.actor, key)
            if cookie is not None:
                sessions.begin(connection, cookie, made["key"])
            return made

        return await self._shared.change(create)

    async def revoke(self, key_id: str, caller: Caller, keep_an_admin: bool = False) -> None:
        def revoke(connection: Connection) -> None:
            raise_global_version(connection)
            in_use = (row for row in keys.all_keys(connection, caller.scope) if row.revoked_at is None)
            if keep_an_admin and [key_id] == [
                row.id for row in in_use if row.role == "admin" and not row.tasks
            ]:
                raise Problem(
                    409, "last-admin", "This is the last admin key. Make another before you revoke it."
                )
            keys.revoke_key(connection, key_id, caller.actor, caller.scope)

        await self._shared.change(revoke)

    async def holder_of(self, digest: str) -> Caller | None:
        if digest not in self._shared.keyring.by_digest and not self._database.away:
            # A key made a moment ago elsewhere is good at once. However many ask, one query runs at a time.
            for _ in range(2 if None in self._reloads else 1):
                with contextlib.suppress(Problem):
                    await self._reloads.run(None, self._shared.reload)
        return self._shared.keyring.by_digest.get(digest)
