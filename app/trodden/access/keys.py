"""Making, revoking and recognising keys."""

import contextlib
from collections.abc import Sequence

from pydantic import Field
from sqlalchemy import Connection

from trodden.domain.errors import Problem
from trodden.domain.fields import Json, Name, Schema
from trodden.domain.roles import Caller, Role
from trodden.runtime.global_state import GlobalState
from trodden.runtime.single_flight import SingleFlight
from trodden.storage import keys
from trodden.storage.database import Database
from trodden.storage.log import AnyRow


class KeyRequest(Schema):
    role: Role
    name: Name | None = Field(None, description="Who or what holds it, for the audit list.")


class Keys:
    def __init__(self, database: Database, shared: GlobalState) -> None:
        self._database, self._shared = database, shared
        self._reloads: SingleFlight[None] = SingleFlight()

    @property
    def none_yet(self) -> bool:
        return self._shared.keyring.open

    async def all(self) -> Sequence[AnyRow]:
        return await self._database.read(keys.all_keys)

    async def create(self, wanted: KeyRequest, actor: str) -> Json:
        return await self._shared.change(keys.create_key, wanted.role, wanted.name, actor)

    async def revoke(self, key_id: str, actor: str, keep_an_admin: bool = False) -> None:
        def revoke(connection: Connection) -> None:
            keys.revoke_key(connection, key_id, actor)
            admins = (
                row for row in keys.all_keys(connection) if row.role == "admin" and row.revoked_at is None
            )
            if keep_an_admin and not any(admins):
                raise Problem(
                    409, "last-admin", "This is the last admin key. Make another before you revoke it."
                )

        await self._shared.change(revoke)

    async def holder_of(self, digest: str) -> Caller | None:
        if digest not in self._shared.keyring.by_digest and not self._database.away:
            # A key made a moment ago elsewhere is good at once. However many ask, one query runs at a time.
            for _ in range(2 if None in self._reloads else 1):
                with contextlib.suppress(Problem):
                    await self._reloads.run(None, self._shared.reload)
        return self._shared.keyring.by_digest.get(digest)
