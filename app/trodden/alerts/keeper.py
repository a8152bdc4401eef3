"""Keeps the stored alerts level with their tasks, in the background. Many workers may do so at once."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

from trodden.alerts import store
from trodden.alerts.alert import TITLES, Alert, State
from trodden.alerts.judging import Judge, Surroundings
from trodden.domain.entries import OUTCOME, Entry
from trodden.domain.errors import Problem
from trodden.domain.roles import Caller
from trodden.domain.scope import TaskScope
from trodden.runtime.global_state import GlobalState
from trodden.runtime.held_task import HeldTask
from trodden.runtime.single_flight import SingleFlight
from trodden.runtime.suggestions import Suggestions
from trodden.runtime.task_cache import TaskCache
from trodden.storage.database import Database
from trodden.storage.log import Appended
from trodden.storage.pages import AnyRow, Rows
from trodden_learners.core.run import Path

TASKS_AT_ONCE, LOADS_PER_ROUND, SIFTED_PER_ROUND, MAX_WRITTEN = 50, 20, 1000, 10_000
# A task that is further behind its log is reading history, and is judged when it gets to the present.
MOST_BEHIND = 5000
# A reader waits so long for the latest outcomes to be judged, and then sees what is stored.
PATIENCE_SECONDS = 3.0
# A round waits so long for a task to load, and a worker that is stopping for a round.
MOMENT_SECONDS = 1.0
# After a round, the keeper rests so many times as long as it took, within a limit.
REST, LONGEST_REST_SECONDS = 9, 3
# So many recommendations over so long, with no outcome at all, are not just runs that have yet to finish.
SILENT_RECOMMENDATIONS, SILENT_SECONDS = 100, 900
MAX_SHOWN = 5000

logger = logging.getLogger(__name__)


class Heard(NamedTuple):
    """A task's counts when its outcomes last changed, and the time of the first recommendation since."""

    outcomes: int
    suggested: int
    asked_at: float | None = None


class AlertKeeper:
    def __init__(
        self,
        database: Database,
        tasks: TaskCache,
        shared: GlobalState,
        suggestions: Suggestions,
        targets: Sequence[str],
    ) -> None:
        self._database, self._tasks, self._shared, self._suggestions = database, tasks, shared, suggestions
        self._targets = targets
        # What each task was last judged on.
        self._judged: WeakKeyDictionary[HeldTask, object] = WeakKeyDictionary()
        self._heard: WeakKeyDictionary[HeldTask, Heard] = WeakKeyDictionary()
        # Tasks that may have to be loaded to be judged, and whether they must be.
        self._written: dict[str, bool] = {}
        self._blocks: list[AnyRow] | None = None
        self._rounds: SingleFlight[None] = SingleFlight()
        tasks.on_commit = self._note_commit

    async def page(
        self, scope: TaskScope, limit: int, before: int | None, task: str | None, state: State | None
    ) -> Rows[Alert]:
        await self.catch_up(PATIENCE_SECONDS)
        return await self._database.read(store.page, scope, limit, before, task, state)

    async def open(self, scope: TaskScope, task: str | None = None) -> Rows[Alert]:
        """For pages, which stand without them while the database is away."""
        if not self._database.away:
            with contextlib.suppress(Problem):
                return await self.page(scope, MAX_SHOWN, None, task, "open")
        return Rows()

    async def open_counts(self) -> dict[str, int]:
        """By kind. Empty while the database is away, since 0 would be a lie."""
        if not self._database.away:
            with contextlib.suppress(Problem):
                counts = await self._database.read(store.open_counts)
                return {kind: counts.get(kind, 0) for kind in TITLES}
        return {}

    async def dismiss(self, ids: Collection[str], reason: str | None, caller: Caller) -> list[Alert]:
        return await self._database.write(store.dismiss, ids, reason, caller, self._targets)

    async def forget_old(self) -> None:
        await self._database.write(store.forget_old)

    async def tend(self) -> None:
        began = time.monotonic()
        await self._rounds.run(None, self._round)
        await asyncio.sleep(min(REST * (time.monotonic() - began), LONGEST_REST_SECONDS))

    async def catch_up(self, seconds: float = MOMENT_SECONDS) -> None:
        """Judges what this worker has acknowledged, if that is quick."""
        with contextlib.suppress(Problem, TimeoutError):
            async with asyncio.timeout(seconds):
                # A round under way may have looked too early.
                for _ in range(1 + (None in self._rounds)):
                    await self._rounds.run(None, self._round)

    def _note_commit(self, appended: Appended) -> None:
        name, written = appended.task, self._written
        if not written.get(name) and (name in written or len(written) < MAX_WRITTEN):
            written[name] = not all(map(_is_plain_success, appended.entries))

    async def _round(self) -> None:
        if self._database.away:
            return
        if (blocks := self._shared.blocks.in_force(time.time())) != self._blocks:
            # Also at the start, since a block may have come or gone just before the last worker stopped.
            self._written |= dict.fromkeys(await self._database.read(store.troubled_tasks), True)
            self._blocks = blocks
        await self._load_written()
        due = [task for task in self._tasks.tasks.values() if self._is_due(task)]
        for start in range(0, len(due), TASKS_AT_ONCE):
            some = due[start : start + TASKS_AT_ONCE]
            ids, marks = [task.id for task in some], [self._mark(task) for task in some]
            latest, suggested = await self._database.read(store.latest, ids), await self._suggestions.of(ids)
            for task, mark in zip(some, marks, strict=True):
                if await self._judge(task, latest[task.id], suggested[task.id]):
                    self._judged[task] = mark
                    if self._mark(task) == mark:
                        self._written.pop(task.name, None)

    async def _load_written(self) -> None:
        """A task that is only reported to may not be in memory."""
        written, held = self._written, self._tasks.tasks
        absent = dict(islice((item for item in written.items() if item[0] not in held), SIFTED_PER_ROUND))
        wanted = await self._database.read(store.worth_loading, absent) if absent else []
        for name in absent.keys() - set(wanted):
            # Unless a failure came meanwhile.
            if written.get(name) == absent[name]:
                del written[name]
        for name in wanted[:LOADS_PER_ROUND]:
            # One that takes long to load is judged in a later round.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(MOMENT_SECONDS):
                    await self._tasks.find(name, is_use=False)

    def _mark(self, task: HeldTask) -> object:
        """Changes with anything that bears on its alerts."""
        return task.end, self._shared.blocks.steps_in(task.name), sum(task.given.values())

    def _is_due(self, task: HeldTask) -> bool:
        return task.end - task.state.seq <= MOST_BEHIND and self._judged.get(task) != self._mark(task)

    async def _judge(self, task: HeldTask, latest: list[Alert], suggested: Mapping[Path, int]) -> bool:
        """False if it must be judged again, because another worker knows more."""
        end = task.end
        while task.state.seq < min(end, task.end):
            await task.fold_some()
        if any(task.state.seq < alert.seq for alert in latest):
            return False
        version = self._shared.version
        around = Surroundings(
            self._shared.blocks.steps_in(task.name), suggested, self._unanswered(task, suggested)
        )
        try:
            changes = await task.read(lambda state: Judge(state, latest, around).changes())
        except Exception:
            # Passed over, or this one task would stop the alerts of every other.
            logger.exception("Could not judge the alerts of task %r", task.name)
            return True
        if not (changes.ended or changes.found):
            return True
        return await self._database.write(store.apply, task.id, latest, version, changes, self._targets)

    def _unanswered(self, task: HeldTask, suggested: Mapping[Path, int]) -> int:
        """A long record of answered recommendations hides a reporter that has stopped."""
        total, heard, now = sum(suggested.values()), self._heard.get(task), time.monotonic()
        if heard is None or heard.outcomes != task.state.outcomes:
            heard = Heard(task.state.outcomes, total)
        elif heard.asked_at is None and total > heard.suggested:
            heard = heard._replace(asked_at=now)
        self._heard[task] = heard
        is_long = heard.asked_at is not None and now - heard.asked_at >= SILENT_SECONDS
        return total - heard.suggested if is_long and total - heard.suggested >= SILENT_RECOMMENDATIONS else 0


def _is_plain_success(entry: Entry) -> bool:
    if entry.kind != OUTCOME or not entry.body.get("success"):
        return False
    return all(step.get("success") is not False for step in entry.body.get("steps") or ())
