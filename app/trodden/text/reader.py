"""The one place where a request's `text` or `embedding` becomes features."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

import orjson

from trodden.domain.errors import invalid
from trodden.domain.report import Report
from trodden.domain.settings import Settings
from trodden.domain.text import embedding_features, embedding_size, revised
from trodden.runtime.executor import Executor
from trodden.runtime.task_cache import TaskCache
from trodden.storage import log
from trodden.storage.database import Database
from trodden.text.embedder import Embedder
from trodden_learners.features.text import TextFeatures, features_of, packed
from trodden_learners.features.words import EACH_END

# Making the features of any request is as much work as reading so many bytes, beside its words.
LEAST_BYTES = 500


class Said(NamedTuple):
    text: str | None
    embedding: Sequence[float] | None


class TextReader:
    def __init__(self, database: Database, tasks: TaskCache, executor: Executor, model: str | None) -> None:
        self._database, self._tasks, self._executor = database, tasks, executor
        self._embedder = None if model is None else Embedder(model)

    async def features(
        self, task: str, text: str | None, embedding: Sequence[float] | None = None
    ) -> TextFeatures:
        """What is stored of a request. `with_features` adds it to the context that learners see."""
        if not text and embedding is None:
            return {}
        if embedding is not None:
            _check_size(len(embedding), await self._embedding_sizes(task))
        return (await self._encode_all([Said(text, embedding)]))[0]

    async def settle(self, reports: Sequence[Report], said: Sequence[Said]) -> None:
        """Gives each outcome the features of what it says, and takes its words out unless they are kept."""
        told = [at for at, each in enumerate(said) if each.text or each.embedding]
        for at, features in zip(told, await self._encode_all([said[at] for at in told]), strict=True):
            outcome = reports[at].outcome
            outcome["text_features"] = revised(outcome.get("text_features", {}), features)
            outcome.pop("embedding", None)
        await self._check_sizes(reports)
        worded = [report for report in reports if "text" in report.outcome]
        keeps = {task: await self.keeps_text(task) for task in {report.task for report in worded}}
        for report in worded:
            if not keeps[report.task]:
                del report.outcome["text"]

    async def keeps_text(self, task: str) -> bool:
        if (held := self._tasks.tasks.get(task)) is not None and held.state.seq >= held.end:
            return held.state.settings.keep_text
        row = await self._database.read(log.find_task, task)
        return row is not None and Settings(orjson.loads(row.settings)).keep_text

    def encode(self, text: str | None, embedding: Sequence[float] | None = None) -> TextFeatures:
        """With a model this is slow, so it is for threads."""
        if embedding is not None:
            return embedding_features(embedding, text)
        if text and self._embedder is not None:
            vector = packed(self._embedder.embed(text))
            return {"length": len(text), "encoder": self._embedder.name, "vector": vector}
        return features_of(text or "")

    async def _encode_all(self, said: Sequence[Said]) -> list[TextFeatures]:
        def work() -> list[TextFeatures]:
            return [self.encode(*each) for each in said]

        if self._embedder is not None and any(each.embedding is None for each in said):
            return await asyncio.to_thread(work)
        size = sum(LEAST_BYTES + min(len(each.embedding or each.text or ""), 2 * EACH_END) for each in said)
        return await self._executor.sized(size, work)

    async def _check_sizes(self, reports: Sequence[Report]) -> None:
        sizes: dict[str, list[int]] = {}
        for index, (task, outcome, *_) in enumerate(reports):
            if size := embedding_size(outcome):
                if task not in sizes:
                    sizes[task] = await self._embedding_sizes(task) or [size]
                _check_size(size, sizes[task], index)

    async def _embedding_sizes(self, task: str) -> list[int]:
        held = await self._tasks.find(task)
        return [] if held is None else await held.read(lambda state: list(state.embedding_sizes))


def _check_size(size: int, usual: list[int], index: int | None = None) -> None:
    if usual and size not in usual:
        mend = "Send those of one model to a task."
        problem = invalid("embedding", f"it has {size:,} numbers, and this task's have {usual[0]:,}. {mend}")
        problem.index = index
        raise problem
