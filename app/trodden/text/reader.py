"""The one place where a request's `text` or `embedding` becomes features."""

from collections.abc import Sequence

import orjson

from trodden.domain.fields import Json
from trodden.domain.settings import Settings
from trodden.runtime.executor import Executor
from trodden.runtime.task_cache import TaskCache
from trodden.storage import log
from trodden.storage.database import Database
from trodden_learners.features.text import TextFeatures, features_of


class TextReader:
    def __init__(self, database: Database, tasks: TaskCache, executor: Executor) -> None:
        self._database, self._tasks, self._executor = database, tasks, executor

    async def features(
        self, task: str, text: str | None, embedding: Sequence[float] | None = None
    ) -> TextFeatures:
        """What is stored of a request. `with_features` adds it to the context that learners see."""
        return features_of(text) if text else {}

    async def keeps_text(self, task: str) -> bool:
        if (held := self._tasks.tasks.get(task)) is not None and held.state.seq >= held.end:
            return held.state.settings.keep_text
        row = await self._database.read(log.find_task, task)
        return row is not None and Settings(orjson.loads(row.settings)).keep_text

    async def settle(self, task: str, outcome: Json, text: str | None) -> None:
        if features := await self.features(task, text):
            outcome["text_features"] = features
        if "text" in outcome and not await self.keeps_text(task):
            del outcome["text"]
