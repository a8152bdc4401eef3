"""This worker's copy of what all tasks share: blocks and keys."""

import contextlib
from typing import NamedTuple

from sqlalchemy import Connection

from trodden.domain.errors import Problem
from trodden.runtime.notifications import GLOBAL, Notifications
from trodden.storage.blocks import Blocks, load_blocks
from trodden.storage.database import Arguments, Database, Result, Work
from trodden.storage.global_version import global_version
from trodden.storage.keys import Keyring, load_keyring


class Loaded(NamedTuple):
    version: int
    blocks: Blocks
    keyring: Keyring


def _load(connection: Connection) -> Loaded:
    # The version is read first: a change that lands meanwhile is then loaded again, never missed.
    return Loaded(global_version(connection), load_blocks(connection), load_keyring(connection))


class GlobalState:
    def __init__(self, database: Database, notifications: Notifications) -> None:
        self._database, self._notifications = database, notifications
        self.version, self.blocks, self.keyring = database.read_now(_load)

    async def change(
        self, work: Work[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Commits a change to blocks or keys. It holds in this worker at once."""
        result = await self._database.write(work, *args, **kwargs)
        self._notifications.tell(GLOBAL)
        with contextlib.suppress(Problem):
            await self.reload()
        return result

    async def reload(self) -> None:
        known = self.version
        loaded = await self._database.watch(lambda db: None if global_version(db) == known else _load(db))
        # Reloads can finish out of order. Only a restored database takes the version back.
        if loaded is not None and (loaded.version > self.version or self.version == known):
            self.version, self.blocks, self.keyring = loaded
