"""How often each path was recommended, which shows whose outcomes never come back."""

import contextlib
from collections import Counter
from collections.abc import Collection, Mapping

from trodden.domain.errors import Problem
from trodden.storage.database import Database
from trodden.storage.suggestions import PATHS_PER_TASK, add_counts, read_counts
from trodden_learners.core.intervals import wilson
from trodden_learners.core.run import Path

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
            await self._database.write(add_counts, unsaved)

    async def of(self, task_ids: Collection[int]) -> dict[int, Counter[Path]]:
        saved = await self._database.read(read_counts, task_ids)
        return {
            task_id: saved.get(task_id, Counter()) + self._unsaved.get(task_id, Counter())
            for task_id in task_ids
        }

    async def as_known(self, task_ids: Collection[int]) -> dict[int, Counter[Path]]:
        """`of`, but empty while the database is away."""
        if not self._database.away:
            with contextlib.suppress(Problem):
                return await self.of(task_ids)
        return {task_id: Counter() for task_id in task_ids}
