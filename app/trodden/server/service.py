"""Everything that one worker owns for as long as it runs."""

import contextlib

from starlette.requests import Request

from trodden.config import Config
from trodden.domain.decision import Signer
from trodden.domain.errors import Problem
from trodden.runtime.global_state import load_common, load_common_if_changed
from trodden.runtime.metrics import Metrics
from trodden.runtime.notifications import COMMON, Notifications
from trodden.runtime.suggestions import Suggestions
from trodden.runtime.task_cache import TaskCache
from trodden.runtime.writer import Writer
from trodden.state.task_state import TaskState
from trodden.storage.database import Database
from trodden.storage.global_state import signing_secret
from trodden.storage.keys import seed_admin_key
from trodden.storage.log import Appended


class Service:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.database = Database(config.database_url)
        if config.admin_key is not None:
            self.database.write_now(seed_admin_key, config.admin_key)
        self.signer = Signer(self.database.read_now(signing_secret))
        self.common = self.database.read_now(load_common)
        self.shelf = TaskCache(self.database, config)
        self.writer = Writer(self.database, self.committed, config.max_queued_outcomes)
        self.suggestions = Suggestions(self.database)
        # Named after the database, so that several services can share one Redis.
        self.hints = Notifications(config.redis_url, self.signer.sign("channel", b"").hex())
        self.metrics = Metrics()
        self.poll_failed = False

    @property
    def database_away(self) -> bool:
        return self.poll_failed or self.database.silent

    async def committed(self, appended: Appended) -> TaskState | None:
        """Call it after each commit to a task's log, before answering."""
        if appended.entries:
            self.hints.tell(appended.task_id)
        return await self.shelf.absorb(appended)

    async def common_changed(self) -> None:
        """Call it after each commit to blocks or keys, before answering."""
        self.hints.tell(COMMON)
        with contextlib.suppress(Problem):
            await self.reload_common()

    async def reload_common(self) -> None:
        known = self.common.version
        common = await self.database.watch(load_common_if_changed, known)
        # Reloads can finish out of order. Only a restored database takes the version back.
        if common is not None and (common.version > self.common.version or self.common.version == known):
            self.common = common


def service_of(request: Request) -> Service:
    service: Service = request.scope["trodden.service"]
    return service
