"""A path locks itself only when both habit and evidence are on its side."""

import contextlib
import time

from sqlalchemy import Connection, select

from trodden.domain.errors import Problem
from trodden.recommend.health import too_fragile
from trodden.runtime.suggestions import paths_lacking_outcomes
from trodden.server.service import Service
from trodden.state.task_state import TaskState
from trodden.steering.locks import write_lock
from trodden.storage import audit, log, tables
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.intervals import chance_ahead
from trodden_learners.core.run import Path
from trodden_learners.core.traffic import RUNS_BEFORE_BANDS, slumping_leader
from trodden_learners.models.step_model import success_estimate

CONFIDENCE = 0.95
# An alternative that is this likely to be better stops the lock, whatever the others show.
DOUBT = 0.8


def path_to_lock(memory: TaskState) -> Path | None:
    habit, watch, threshold = memory.habit, memory.watch, memory.settings.auto_lock_at
    if threshold is None or watch.free_runs < habit.window or watch.lock(time.time()) is not None:
        return None
    leader, oldest = habit.leader, habit.full_since
    if leader is None or oldest is None or oldest < watch.changed_at or habit.k(leader) < threshold:
        return None
    evidence, space = memory.evidence, memory.space
    if (
        evidence.total.runs < RUNS_BEFORE_BANDS
        or leader not in space
        or slumping_leader(habit, evidence) is not None
    ):
        return None
    # The least bad of bad paths is not worth keeping the task from finding a better one.
    if too_fragile(memory, leader) or success_estimate(evidence, leader).high < 0.5:
        return None
    own = _value(evidence, leader)
    ahead = [
        chance_ahead(*own, *_value(evidence, path))
        for path, tally in evidence.paths.items()
        if tally.runs and path != leader and path in space
    ]
    return leader if ahead and max(ahead) >= CONFIDENCE and min(ahead) > 1 - DOUBT else None


def _value(evidence: Evidence, path: Path) -> tuple[float, float]:
    """The mean and variance of the path's value."""
    runs, _, reward = evidence.record(path)
    mean = (reward + 1) / (runs + 2)
    return mean - evidence.penalty(path), mean * (1 - mean) / (runs + 3)


async def consider_auto_lock(service: Service, memory: TaskState) -> None:
    """The outcomes are stored by now, so a failure here must not fail their request."""
    path, seq = memory.derived("path to lock", lambda: path_to_lock(memory)), memory.seq
    if path is None or not service.common.blocks.steps(time.time()).isdisjoint(path):
        return
    reason = f"Its K reached {memory.habit.k(path):.3f} over {memory.habit.window:,} fresh runs."
    with contextlib.suppress(Problem):
        suggested = (await service.suggestions.of([memory.id]))[memory.id]
        # K counts what is reported, so it flatters a path whose rivals' outcomes go missing.
        if not any(other in memory.space for other in paths_lacking_outcomes(suggested, memory.answered)):
            await service.committed(
                await service.database.write(_lock, memory.name, memory.id, seq, path, reason)
            )


def _lock(connection: Connection, name: str, task_id: int, seq: int, path: Path, reason: str) -> log.Appended:
    task, entries = log.hold_task(connection, name), tables.log.c
    steered = select(entries.seq).where(
        entries.task_id == task_id, entries.seq > seq, entries.kind != log.OUTCOME
    )
    # An admin, or another worker, may have got there first.
    if task.id != task_id or task.lock is not None or connection.scalar(steered.limit(1)) is not None:
        return log.unchanged(task)
    terms = {"path": list(path), "k": 1.0, "reason": reason, "expires_at": None}
    return write_lock(connection, task, terms, "lock.auto", audit.SERVICE)[1]
