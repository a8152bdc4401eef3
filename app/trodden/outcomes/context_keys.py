"""The limit on a task's different context keys. Checking it loads no task."""

from collections.abc import Collection, Sequence

from trodden.domain import limits
from trodden.domain.errors import Problem, invalid
from trodden.runtime.task_cache import TaskCache
from trodden.state.task_state import FORMAT
from trodden.storage import snapshots
from trodden.storage.database import Database


class ContextKeys:
    def __init__(self, database: Database, tasks: TaskCache) -> None:
        self._database, self._tasks = database, tasks

    async def check(self, contexts: Sequence[tuple[str, Collection[str] | None]]) -> None:
        """Takes (task, context). The problem's `index` is that of the first that is one too many."""
        held = self._tasks.tasks
        absent = list({task for task, context in contexts if context and task not in held})
        # A task that is not in memory is held to the keys of its last snapshot.
        stored = await self._database.read(snapshots.summaries, absent, FORMAT) if absent else {}
        known: dict[str, set[str]] = {}
        for index, (name, context) in enumerate(contexts):
            task = held.get(name)
            if not context or (task is not None and all(map(task.state.context_keys.__contains__, context))):
                continue
            if name not in known:
                if task is not None and task.is_loaded:
                    await task.catch_up()
                saved = stored[name][1]["context_keys"] if name in stored else ()
                known[name] = set(saved if task is None else task.state.context_keys)
            known[name].update(context)
            if len(known[name]) > limits.TASK_CONTEXT_KEYS:
                raise _too_many(index)

    async def check_one(self, task: str, context: Collection[str] | None) -> None:
        try:
            await self.check([(task, context)])
        except Problem as problem:
            problem.index = None
            raise


def _too_many(index: int) -> Problem:
    mend = "Keep ids and other changing text in values, not in keys."
    problem = invalid("context", f"a task has at most {limits.TASK_CONTEXT_KEYS:,} different keys. {mend}")
    problem.index = index
    return problem
