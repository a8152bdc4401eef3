"""What an admin should look at first."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from trodden.dashboard.formats import counted
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.runtime.suggestions import paths_lacking_outcomes
from trodden.server.service import Service
from trodden.state.lock_watch import REACH, Lock
from trodden.state.task_state import TaskState
from trodden_learners.core.intervals import Estimate, wilson
from trodden_learners.core.run import Path
from trodden_learners.core.traffic import SLUMP_RUNS, clearly_worse

STEEP_SLUMP_RUNS = 10


class Concern(NamedTuple):
    # Lower is worse. Below 2, it harms runs now.
    rank: int
    title: str
    task: str
    # The path or step that it is about, if any.
    steps: Path | None
    detail: str
    # The task's tab that helps.
    tab: str = ""


async def suggested_of(service: Service, task_ids: Collection[int]) -> Mapping[int, Mapping[Path, int]]:
    """Empty while the database is away."""
    if not service.database_away:
        with suppress(Problem):
            return await service.suggestions.of(task_ids)
    return {task_id: Counter() for task_id in task_ids}


def slump_of(memory: TaskState, path: Path) -> Estimate | None:
    """The path's success in its latest runs, if that is clearly worse than its long record suggests."""
    runs, successes, _ = memory.evidence.record(path)
    for most in (STEEP_SLUMP_RUNS, SLUMP_RUNS) if runs >= SLUMP_RUNS else ():
        worked, tried = memory.habit.latest(path, REACH, most)
        if clearly_worse((worked, tried), (successes - worked, runs - tried)):
            return wilson(worked, tried)
    return None


def concerns_of(
    task: str, summary: Json, lock: Lock | None, suggested: Mapping[Path, int], blocked: frozenset[str]
) -> list[Concern]:
    """The worst first."""
    found = []
    if lock is not None and lock.k == 1 and (stopped := sorted(blocked.intersection(lock.path))):
        detail = "is blocked and on the locked path, so every recommendation is refused."
        found.append(Concern(0, "Blocked lock", task, (stopped[0],), detail))
    if lock is not None and summary["degraded"]:
        title = "Degraded lock" if lock.k == 1 else "Degraded pin"
        found.append(Concern(0, title, task, lock.path, "does clearly worse than it did."))
    for step, (calls, failures) in summary["failing"].items():
        if step not in blocked:
            detail = f"failed {failures} of its last {calls} calls."
            found.append(Concern(1, "Failing step", task, (step,), detail, "steps"))
    if over := summary["over_budget"]:
        detail = (
            f"{counted(over, 'path')} {'fails' if over == 1 else 'fail'} more often than the budget allows."
        )
        found.append(Concern(2, "Over budget", task, None, detail))
    answered = {tuple(path): times for path, times in summary["answered"]} if suggested else {}
    if lacking := paths_lacking_outcomes(suggested, answered):
        path = max(lacking, key=suggested.__getitem__)
        detail = f"has {counted(answered.get(path, 0), 'outcome')} for {suggested[path]:,} recommendations."
        more = f" So it is with {counted(len(lacking) - 1, 'other path')}." if lacking[1:] else ""
        found.append(Concern(3, "Outcomes missing", task, path, detail + more))
    return found
