"""Holding back what is new: the baseline's share of the jobs, and caps on paths that are not yet proven."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trodden_learners.core.learner import Answer
from trodden_learners.core.run import Floats, Path
from trodden_learners.models.track_record import TrackRecord
from trodden_learners.policy.occasion import Occasion

# From this many runs, a learner goes by a path's record and not by its promise.
PROVEN_RUNS = 20
# What the unproven paths with too many outcomes pending may get together.
WAITING_SHARE = 0.2


class Rollout(NamedTuple):
    # The baseline's order of attempts, and the chance that this request gets it.
    paths: tuple[Path, ...] = ()
    share: float = 0.0
    max_new_share: float | None = None
    # The unproven paths with too many outcomes pending.
    waiting: frozenset[Path] = frozenset()


def order_left(paths: Sequence[Path], occasion: Occasion) -> tuple[Path, ...]:
    """The baseline's attempts that are still to make. A path that it lists twice is tried twice."""
    left = list(paths)
    for attempt in occasion.tried:
        if attempt.path in left:
            left.remove(attempt.path)
    return tuple(filter(occasion.constraints.allow, left))


def capped(record: TrackRecord, answer: Answer, chances: Floats, rollout: Rollout, done: int) -> Floats:
    """What the unproven paths get beyond their caps goes to the best proven one, if there is one to trust."""
    if rollout.max_new_share is None and not rollout.waiting:
        return chances
    menu, evidence = answer.menu, record.evidence
    runs = evidence.records(menu.paths, done)[0] + evidence.later.records(menu.paths, done)[0]
    new = runs < PROVEN_RUNS
    ranked = (at for at in np.argsort(-answer.values, kind="stable").tolist() if not new[at])
    best = next((at for at in ranked if not record.degradation(menu.paths[at], done)), None)
    if best is None:
        return chances
    kept = chances.copy()
    # Nobody asked for this cap, so it sends jobs only to a path that is known mostly to work. The learner
    # may know better than the record, from the context or from a linked task's outage.
    doubted = answer.estimate is not None and answer.estimate(best).mean < 0.5
    if rollout.waiting and not doubted and record.estimate(menu.paths[best], done).low >= 0.5:
        _cap(kept, new & np.array([path in rollout.waiting for path in menu.paths]), WAITING_SHARE)
    if rollout.max_new_share is not None:
        _cap(kept, new, rollout.max_new_share)
    kept[best] += (chances - kept).sum()
    return kept


def _cap(chances: Floats, among: np.ndarray, most: float) -> None:
    if (total := chances[among].sum()) > most:
        chances[among] *= most / total
