"""Analysis in the server: what a task knows is gathered, and the work is kept off the event loop."""

import asyncio
import heapq
from collections.abc import Callable, Mapping
from typing import TypeVar

from sqlalchemy import Connection

from trodden.domain.errors import Problem, unavailable
from trodden.domain.reading import readable, readable_run
from trodden.plans.analysis import Knowledge
from trodden.plans.question import PlanQuestion
from trodden.runtime.executor import Executor
from trodden.runtime.global_state import GlobalState
from trodden.runtime.linked_tasks import LinkedTasks
from trodden.runtime.task_cache import TaskCache
from trodden.state.task_state import TaskState
from trodden.storage.database import Database
from trodden.storage.outcomes import standing_outcomes
from trodden_learners.core.intervals import Estimate
from trodden_learners.core.run import Path, Run
from trodden_learners.models.track_record import TrackRecord
from trodden_learners.plans.history import History, sequels, stand_ins
from trodden_learners.plans.nodes import Learned
from trodden_learners.plans.paths import apportioned, main_line

Result = TypeVar("Result")

MAX_WAITING = 32
LATEST_OUTCOMES, LOG_BYTES = 2000, 4 * 2**20
BUSIEST_PATHS = 100
# A step's figure is rough once this share of its failures is a guess.
GUESSED_SHARE = 0.2


class Planner:
    def __init__(
        self,
        database: Database,
        tasks: TaskCache,
        linked: LinkedTasks,
        shared: GlobalState,
        executor: Executor,
    ) -> None:
        self._database, self._tasks, self._linked, self._shared = database, tasks, linked, shared
        self._executor = executor
        self._waiting = 0
        # One at a time, so that plans take no more than their share of the threads.
        self._turn = asyncio.Lock()

    async def aside(self, work: Callable[[], Result]) -> Result:
        if self._waiting >= MAX_WAITING:
            raise unavailable("Too many plans are waiting to be analysed.")
        self._waiting += 1
        try:
            async with self._turn:
                return await self._executor.aside(work)
        finally:
            self._waiting -= 1

    async def knowledge_for(self, question: PlanQuestion) -> Knowledge:
        blocked = self._shared.blocked_steps
        if question.task is None:
            return Knowledge(blocked=blocked)
        task = await self._tasks.get(question.task)
        lines = list({line for plan in question.plans.values() if (line := main_line(plan))})
        estimates = dict(zip(lines, await self._linked.estimates(task, lines), strict=True))
        history, guessed = await task.read(lambda state: _counted(state, estimates))
        paths, worked = await task.read(_busiest_paths)
        warnings = []
        try:
            texts = await self._database.read(_latest_outcomes, task.id)
        except Problem:
            texts = []
            warnings.append("The database is away, so the log was not searched for steps that fail together.")

        def search_the_log() -> None:
            attempts = _attempts(texts)
            found = stand_ins(paths, worked, (run for run, _ in attempts))
            history.sequels = sequels(attempts)
            history.stand_ins = {
                step: [path for path in others if blocked.isdisjoint(path)] for step, others in found.items()
            }

        await self.aside(search_the_log)
        return Knowledge(history, task.state.settings.fragility_budget, guessed, blocked, warnings)


def _counted(state: TaskState, estimates: Mapping[Path, Estimate]) -> tuple[History, frozenset[str]]:
    """What the record says of each step and of these paths, and the steps whose figures are rough."""
    record, steps = state.record, state.evidence.steps
    tools = {name: _learned(record, name) for name in steps}
    guessed = frozenset(
        name for name, t in steps.items() if t.blame > GUESSED_SHARE * (t.failures + t.blame) + 1e-6
    )
    paths = {
        path: found for path in estimates if (found := apportioned(record, path, estimates[path], tools))
    }
    return History(tools, paths=paths), guessed


def _learned(record: TrackRecord, step: str) -> Learned:
    tally = record.evidence.steps[step]
    usual = record.step_degradation(step) and 1 - tally.failures / tally.runs
    return Learned(
        *record.step_record(step), tally.cost, tally.seconds and round(tally.seconds * 1000, 6), usual
    )


def _busiest_paths(state: TaskState) -> tuple[list[Path], set[Path]]:
    """And those of them that have worked, and are still allowed."""
    tallies, declared = state.evidence.paths, state.settings.declared
    paths = heapq.nlargest(BUSIEST_PATHS, tallies, key=lambda path: tallies[path].mentions)
    worked = (p for p in paths if any(each.successes for each in (tallies[p], *tallies[p].rests.values())))
    return paths, {path for path in worked if declared is None or path in declared}


def _latest_outcomes(connection: Connection, task_id: int) -> list[str]:
    """Oldest first."""
    texts: list[str] = []
    past, size = None, 0
    while len(texts) < LATEST_OUTCOMES and size < LOG_BYTES:
        rows = standing_outcomes(connection, task_id, LATEST_OUTCOMES - len(texts), past, newest_first=True)
        if not rows:
            break
        texts += [row.body for row in rows]
        past, size = rows[-1].seq, size + sum(len(row.body) for row in rows)
    return texts[::-1]


def _attempts(texts: list[str]) -> list[tuple[Run, str | None]]:
    outcomes = filter(None, map(readable, texts))
    return [(run, outcome.get("decision_id")) for outcome in outcomes if (run := readable_run(outcome))]
