"""Who is signed in to the dashboard. The database is asked each time, so all replicas agree at once."""

import contextlib
import secrets
import time

from cachetools import LRUCache
from sqlalchemy import Connection

from trodden.access.keys import Keys
from trodden.domain.errors import Problem
from trodden.domain.roles import Caller
from trodden.runtime.global_state import GlobalState
from trodden.storage import sessions
from trodden.storage.database import Database
from trodden.storage.pages import AnyRow

REMEMBERED = 10_000


def new_cookie() -> str:
    return secrets.token_urlsafe(32)


class Sessions:
    def __init__(self, database: Database, shared: GlobalState, keys: Keys) -> None:
        self._database, self._shared, self._keys = database, shared, keys
        # For while the database is away. Each holds until the global version rises, as it does when any ends.
        self._last_known: LRUCache[str, tuple[int, AnyRow]] = LRUCache(REMEMBERED)

    async def begin(self, key: str, earlier: str) -> str:
        """Gives the cookie, and ends the session that it replaces in the browser."""
        cookie = new_cookie()

        def replace(connection: Connection) -> None:
            sessions.end(connection, earlier)
            sessions.begin(connection, cookie, key)

        await self._shared.change(replace)
        return cookie

    async def end(self, cookie: str) -> None:
        await self._shared.change(sessions.end, cookie)

    async def holder_of(self, cookie: str) -> Caller | None:
        session = await self._find(cookie) if cookie else None
        if session is None or session.expires_at <= time.time():
            return None
        return await self._keys.holder_of(session.key_digest)

    async def _find(self, cookie: str) -> AnyRow | None:
        version = self._shared.version
        if not self._database.away:
            with contextlib.suppress(Problem):
                if found := await self._database.read(sessions.find, cookie):
                    self._last_known[cookie] = version, found
                return found
        known_at, session = self._last_known.get(cookie, (None, None))
        return session if known_at == version else None
