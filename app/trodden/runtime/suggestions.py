"""How often each path was recommended, which shows whose outcomes never come back."""

from collections import Counter
from collections.abc import Collection, Mapping

import orjson
from sqlalchemy import Connection, select, update

from trodden.storage.database import Database, upsert
from trodden.storage.log import to_text
from trodden.storage.tables import suggestions, tasks
from trodden_learners.core.intervals import wilson
from trodden_learners.core.run import Path

PATHS_PER_TASK = 500
# Fewer could simply be runs that have not finished.
MIN_SUGGESTIONS = 30


def lacks_outcomes(suggested: int, answered: int) -> bool:
    """Whether clearly fewer than half of a path's decisions were reported."""
    return suggested >= MIN_SUGGESTIONS and wilson(min(answered, suggested), suggested).high < 0.5


def paths_lacking_outcomes(suggested: Mapping[Path, int], answered: Mapping[Path, int]) -> list[Path]:
    return [path for path, times in suggested.items() if lacks_outcomes(times, answered.get(path, 0))]


class Suggestions:
    """Counted in memory and added to the database every few seconds. A crash loses only those seconds."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._unsaved: dict[int, Counter[Path]] = {}

    def note(self, task_id: int, path: Path) -> None:
        counts = self._unsaved.get(task_id)
        if counts is None:
            counts = self._unsaved[task_id] = Counter()
        if path in counts or len(counts) < PATHS_PER_TASK:
            counts[path] += 1

    async def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        if unsaved:
            await self._database.write(_add, unsaved)

    async def of(self, task_ids: Collection[int]) -> dict[int, Counter[Path]]:
        saved = await self._database.read(_read, task_ids)
        return {
            task_id: saved.get(task_id, Counter()) + self._unsaved.get(task_id, Counter())
            for task_id in task_ids
        }


def _counter(text: str) -> Counter[Path]:
    return Counter({tuple(path): times for path, times in orjson.loads(text)})


def _read(connection: Connection, task_ids: Collection[int]) -> dict[int, Counter[Path]]:
    rows = connection.execute(select(suggestions).where(suggestions.c.task_id.in_(task_ids)))
    return {task_id: _counter(text) for task_id, text in rows}


def _add(connection: Connection, unsaved: dict[int, Counter[Path]]) -> None:
    # The lock keeps the tasks from being deleted meanwhile, and does not hold up their writers.
    existing = select(tasks.c.id).where(tasks.c.id.in_(unsaved)).order_by(tasks.c.id)
    for task_id in connection.scalars(existing.with_for_update(read=True, key_share=True)).all():
        fresh = upsert(connection, suggestions).values(task_id=task_id, counts="[]")
        held = fresh.on_conflict_do_update(index_elements=["task_id"], set_={"counts": suggestions.c.counts})
        counts = (
            _counter(connection.execute(held.returning(suggestions.c.counts)).scalar_one()) + unsaved[task_id]
        )
        text = to_text(counts.most_common(PATHS_PER_TASK))
        connection.execute(update(suggestions).where(suggestions.c.task_id == task_id).values(counts=text))
