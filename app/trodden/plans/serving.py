"""Analysis in the server: what a task knows is gathered, and the work is kept off the event loop."""

import asyncio
import heapq
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sqlalchemy import Connection

from trodden.domain.errors import Problem, unavailable
from trodden.domain.reading import run_of
from trodden.plans.analysis import Knowledge
from trodden.plans.question import Question
from trodden.server.service import Service
from trodden.state.task_state import TaskState
from trodden.storage.outcomes import readable, standing_outcomes
from trodden_learners.core.run import Path, Run
from trodden_learners.core.tallies import StepTally
from trodden_learners.plans.history import History, sequels, stand_ins
from trodden_learners.plans.nodes import Learned

Result = TypeVar("Result")

MAX_WAITING = 32
LATEST_OUTCOMES, LOG_BYTES, PAGE = 2000, 4 * 2**20, 100
BUSIEST_PATHS = 100
# A step's figure is rough once this share of its failures is a guess.
GUESSED_SHARE = 0.2

# Python runs one thread at a time, so more would only take time from recommendations.
_threads = ThreadPoolExecutor(2, "plans")
_places = threading.Semaphore(MAX_WAITING)


async def aside(work: Callable[[], Result]) -> Result:
    if not _places.acquire(blocking=False):
        raise unavailable("Too many plans are waiting to be analysed.")
    job = _threads.submit(work)
    job.add_done_callback(lambda _: _places.release())
    return await asyncio.wrap_future(job)


async def knowledge_for(service: Service, question: Question) -> Knowledge:
    blocked = service.common.blocks.steps(time.time())
    if question.task is None:
        return Knowledge(blocked=blocked)
    memory = await service.shelf.get(question.task)
    # Copies, since the task moves on while the thread works.
    steps, tallies = memory.evidence.steps, memory.evidence.paths
    tools = {name: _learned(tally) for name, tally in steps.items()}
    guessed = frozenset(
        name for name, t in steps.items() if t.blame > GUESSED_SHARE * tools[name].failed + 1e-6
    )
    paths = heapq.nlargest(BUSIEST_PATHS, tallies, key=lambda path: tallies[path].mentions)
    worked = {path for path in paths if _has_worked(memory, path)}
    warnings = []
    try:
        texts = await service.database.read(_latest_outcomes, memory.id)
    except Problem:
        texts = []
        warnings.append("The database is away, so the log was not searched for steps that fail together.")

    def history() -> History:
        attempts = _attempts(texts)
        found = stand_ins(paths, worked, (run for run, _ in attempts))
        usable = {
            step: [path for path in others if blocked.isdisjoint(path)] for step, others in found.items()
        }
        return History(tools, sequels(attempts), usable)

    return Knowledge(await aside(history), memory.settings.fragility_budget, guessed, blocked, warnings)


def _learned(tally: StepTally) -> Learned:
    worked, failed = tally.runs - tally.failures + tally.credit, tally.failures + tally.blame
    latency = None if tally.seconds is None else round(tally.seconds * 1000, 6)
    return Learned(max(worked, 0.0), max(failed, 0.0), tally.cost, latency)


def _has_worked(memory: TaskState, path: Path) -> bool:
    """And is still allowed."""
    tally, declared = memory.evidence.paths[path], memory.settings.declared
    successes = tally.successes + sum(rest.successes for rest in tally.rests.values())
    return successes > 0 and (declared is None or path in declared)


def _latest_outcomes(connection: Connection, task_id: int) -> list[str]:
    """Oldest first."""
    texts: list[str] = []
    past, size = None, 0
    while len(texts) < LATEST_OUTCOMES and size < LOG_BYTES:
        rows = standing_outcomes(connection, task_id, PAGE, past, newest_first=True)
        if not rows:
            break
        texts += [row.body for row in rows]
        past, size = rows[-1].seq, size + sum(len(row.body) for row in rows)
    return texts[::-1]


def _attempts(texts: list[str]) -> list[tuple[Run, str | None]]:
    attempts = []
    for outcome in filter(None, map(readable, texts)):
        try:
            run = run_of(outcome)
        except (Problem, LookupError, TypeError, ValueError):
            # A damaged row must not hide the others.
            continue
        if run is not None:
            attempts.append((run, outcome.get("decision_id")))
    return attempts
