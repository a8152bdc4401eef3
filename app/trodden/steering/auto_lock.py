"""A path locks itself only when both traffic and evidence are on its side."""

import time

from trodden.state.task_state import TaskState
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.intervals import chance_ahead
from trodden_learners.core.run import Path
from trodden_learners.policy.k_factor import RUNS_BEFORE_BANDS

CONFIDENCE = 0.95
# An alternative that is this likely to be better stops the lock, whatever the others show.
DOUBT = 0.8


def path_to_lock(state: TaskState) -> tuple[Path | None, int, str]:
    """The path if there is one, the `seq` that it was judged at, and the reason."""
    path, traffic = state.record.memo("path to lock", lambda: _proven_leader(state)), state.traffic
    return path, state.seq, f"Its K reached {traffic.k(path or ()):.3f} over {traffic.window:,} fresh runs."


def _proven_leader(state: TaskState) -> Path | None:
    traffic, watch, threshold = state.traffic, state.watch, state.settings.auto_lock_at
    if threshold is None or watch.free_runs < traffic.window or watch.lock(time.time()) is not None:
        return None
    leader, oldest = traffic.leader, traffic.full_since
    if leader is None or oldest is None or oldest < watch.changed_at or traffic.k(leader) < threshold:
        return None
    evidence, allowed = state.evidence, state.allowed
    if evidence.total.runs < RUNS_BEFORE_BANDS or leader not in allowed or state.record.degradation(leader):
        return None
    # The least bad of bad paths is not worth keeping the task from finding a better one.
    if allowed.over_budget(leader) or state.record.estimate(leader).high < 0.5:
        return None
    own = _value(evidence, leader)
    ahead = [
        chance_ahead(*own, *_value(evidence, path))
        for path, tally in evidence.paths.items()
        if tally.runs and path != leader and path in allowed
    ]
    return leader if ahead and max(ahead) >= CONFIDENCE and min(ahead) > 1 - DOUBT else None


def _value(evidence: Evidence, path: Path) -> tuple[float, float]:
    """The mean and variance of the path's value."""
    runs, _, reward = evidence.record(path)
    mean = (reward + 1) / (runs + 2)
    return mean - evidence.penalty(path), mean * (1 - mean) / (runs + 3)
