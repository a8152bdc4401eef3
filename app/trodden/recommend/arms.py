"""Which arm a job is in: the baseline's, or the learned one."""

import random
import time

from trodden.domain.ask import Ask
from trodden.domain.fields import Json
from trodden.runtime.held_task import HeldTask
from trodden.state.gain import digest, job_key
from trodden_learners.core.run import Path
from trodden_learners.models.gain import GROUPS, Assignment
from trodden_learners.policy.eligibility import Constraints


def assign(task: HeldTask, ask: Ask, constraints: Constraints) -> Assignment | None:
    """None where the job could not have had the baseline, and so says nothing of the gain."""
    gain = task.state.gain
    if (baseline := gain.baseline) is None:
        return None
    if (ask.tried or (ask.done and ask.job)) and (known := _known(task, ask)):
        return known
    began_alike = not ask.tried or tuple(ask.tried[0].path) in baseline.paths
    afresh = constraints._replace(done=()) if ask.tried else constraints
    if not (any(map(afresh.allow, baseline.paths)) or (ask.tried and began_alike)):
        return None
    unit = ask.user if baseline.by == "user" and ask.user is not None else ask.job
    bits = random.getrandbits(64) if unit is None else int(digest(task.name, unit), 16)
    lot, share = (bits >> 11) / 2**53, gain.share
    if unit is None and ask.tried:
        to_baseline = gain.is_shadow or (began_alike and share > 0)
    else:
        # Under `max_loss`, the share may have moved since the job began.
        to_baseline = lot < baseline.share or (lot < share and began_alike)
    return Assignment(to_baseline, share, bits % GROUPS)


def _known(task: HeldTask, ask: Ask) -> Assignment | None:
    """From the last word on such a job: this worker's own decision, or a failure that any worker was told."""
    key, gain = _key(ask), task.state.gain
    heard = filter(None, (task.assignments.get(key), gain.open_jobs.get(key)))
    _, trial_id, assignment = max(heard, default=(0.0, "", None))
    return assignment if trial_id == gain.trial_id else None


def remember(task: HeldTask, ask: Ask, path: Path, assignment: Assignment) -> Json:
    """Gives what the decision id takes to the outcome."""
    gain = task.state.gain
    assert gain.baseline is not None
    task.assignments[_key(ask, path)] = time.time(), gain.trial_id, assignment
    return {"id": gain.trial_id, "by": gain.baseline.by, "share": assignment.share, "group": assignment.group}


def _key(ask: Ask, *given: Path) -> str:
    request = {"job": ask.job, "user": ask.user, "context": ask.context}
    return job_key(request, [*(attempt.path for attempt in ask.tried or ()), *given])
