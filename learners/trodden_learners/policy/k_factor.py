"""The boost that a path earns by its share of the traffic."""

from trodden_learners.core.learner import Answer
from trodden_learners.core.run import Floats
from trodden_learners.models.track_record import TrackRecord

RUNS_BEFORE_BANDS = 30
# A path whose chance is under this part of the favourite's is probably not the best.
CONTENDER_RATIO = 0.5


def band(k: float, task_runs: int) -> str:
    if task_runs < RUNS_BEFORE_BANDS or k < 0.5:
        return "exploring"
    return "settled" if k >= 0.99 else "preferred" if k >= 0.85 else "leaning"


def boosted(answer: Answer, record: TrackRecord, weight: float) -> Floats:
    """base × (1 + K × weight), normalised, except for a path that is degraded or probably not the best."""
    base, traffic = answer.chances, record.traffic
    if not weight or not traffic.counts:
        return base
    paths, boosts = answer.menu.paths, {}
    for position in (base >= CONTENDER_RATIO * base.item(base.argmax())).nonzero()[0].tolist():
        if (k := traffic.k(paths[position])) and not record.degradation(paths[position]):
            boosts[position] = k * weight * base.item(position)
    total = 1 + sum(boosts.values())
    chances = base / total
    for position, boost in boosts.items():
        chances[position] = (base.item(position) + boost) / total
    return chances
