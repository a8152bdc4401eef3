"""Analysis in the server: what a task knows is gathered, and the work is kept off the event loop."""

import asyncio
import heapq
from collections.abc import Callable, Mapping
from typing import TypeVar

from sqlalchemy import Connection

from trodden.domain.errors import Problem, unavailable
from trodden.domain.reading import readable, readable_run
from trodden.domain.scope import TaskScope
from trodden.plans.analysis import Knowledge
from trodden.plans.question import PlanQuestion
from trodden.plans.spending import Totals, share_out
from trodden.runtime.executor import Executor
from trodden.runtime.global_state import GlobalState
from trodden.runtime.linked_tasks import LinkedTasks
from trodden.runtime.task_cache import TaskCache
from trodden.state.jobs import later_runs
from trodden.state.task_state import TaskState
from trodden.storage.database import Database
from trodden.storage.outcomes import standing_outcomes
from trodden_learners.core.intervals import Estimate
from trodden_learners.core.run import Path, Run
from trodden_learners.core.tallies import pooled
from trodden_learners.models.track_record import TrackRecord
from trodden_learners.plans.history import History, guessed_sequels, stand_ins
from trodden_learners.plans.later import LaterAttempts, path_sequels, step_sequels
from trodden_learners.plans.nodes import Learned, steps_of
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

    async def knowledge_for(self, question: PlanQuestion, scope: TaskScope) -> Knowledge:
        if question.task is None:
            return Knowledge(blocked=self._shared.blocks.steps_throughout(scope))
        scope.check_read(question.task)
        blocked = self._shared.blocks.steps_in(question.task)
        task = await self._tasks.get(question.task)
        lines = list({line for plan in question.plans.values() if (line := main_line(plan))})
        estimates = dict(zip(lines, await self._linked.estimates(task, lines), strict=True))
        history, guessed = await task.read(lambda state: _counted(state, estimates))
        names = {step.name for plan in question.plans.values() for step in steps_of(plan)}
        by_path = await task.read(lambda state: path_sequels(state.record, names))
        only_later = await task.read(lambda state: frozenset(names - state.evidence.steps.keys()))
        paths, worked = await task.read(_busiest_paths)
        totals = await task.read(lambda state: _totals(state, [*paths, *lines]))
        warnings = []
        try:
            texts = await self._database.read(_latest_outcomes, task.id)
        except Problem:
            texts = []
            warnings.append("The database is away, so the log was not searched for steps that fail together.")

        def search_the_log() -> None:
            attempts = _attempts(texts)
            found = stand_ins(paths, worked, (run for run, _ in attempts))
            history.later = LaterAttempts(by_path, step_sequels(run for run, _ in attempts))
            history.sequels = {**guessed_sequels(attempts), **history.later.steps}
            history.stand_ins = {
                step: [path for path in others if blocked.isdisjoint(path)] for step, others in found.items()
            }

        await self.aside(search_the_log)
        shared = await self.aside(
            lambda: {measure: share_out(history, measure, told, lines) for measure, told in totals.items()}
        )
        return Knowledge(
            history, task.state.settings.fragility_budget, guessed, only_later, blocked, warnings, shared
        )


def _counted(state: TaskState, estimates: Mapping[Path, Estimate]) -> tuple[History, frozenset[str]]:
    """What the record says of each step and of these paths, and the steps whose figures are rough."""
    record, steps = state.record, state.evidence.later.steps | state.evidence.steps
    tools = {name: _learned(record, name) for name in steps}
    guessed = frozenset(
        name for name, t in steps.items() if t.blame > GUESSED_SHARE * (t.failures + t.blame) + 1e-6
    )
    paths = {
        path: found for path in estimates if (found := apportioned(record, path, estimates[path], tools))
    }
    return History(tools, paths=paths), guessed


def _learned(record: TrackRecord, step: str) -> Learned:
    first, later = record.evidence.steps.get(step), record.evidence.later.steps.get(step)
    spend = pooled(first, later)
    spending = spend.cost, spend.seconds and round(spend.seconds * 1000, 6)
    if first is not None:
        usual = record.step_degradation(step) and 1 - first.failures / first.runs
        return Learned(*record.step_record(step), *spending, usual)
    assert later is not None
    failed = max(later.failures + later.blame, 0.0)
    return Learned(max(later.runs - later.failures + later.credit, 0.0), failed, *spending)


def _totals(state: TaskState, paths: list[Path]) -> dict[str, Totals]:
    first, later = state.evidence.paths, state.evidence.later.paths
    spent = [(path, pooled(first.get(path), later.get(path))) for path in paths]
    return {
        "cost": {path: (s.cost, s.cost_runs) for path, s in spent if s.cost is not None},
        "latency_ms": {
            path: (s.seconds * 1000, s.seconds_runs) for path, s in spent if s.seconds is not None
        },
    }


def _busiest_paths(state: TaskState) -> tuple[list[Path], set[Path]]:
    """And those of them that have worked, and are still allowed."""
    tallies, declared = state.evidence.paths, state.settings.declared
    paths = heapq.nlargest(BUSIEST_PATHS, tallies, key=lambda path: tallies[path].mentions)

    def has_worked(path: Path) -> bool:
        runs = (tallies[path], *tallies[path].rests.values(), *later_runs(state.evidence, path))
        return any(each.successes for each in runs)

    return paths, {path for path in paths if has_worked(path) and (declared is None or path in declared)}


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
