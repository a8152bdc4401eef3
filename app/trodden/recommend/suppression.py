"""The paths that are seldom offered, because trying them teaches nothing.

A path whose runs are all cancelled or never reported stays unknown, so a learner would try it for ever.
"""

from trodden.runtime.held_task import HeldTask
from trodden.runtime.suggestions import MIN_SUGGESTIONS
from trodden_learners.core.run import Path

# Below this many runs, a learner goes on wanting to try a path.
KNOWN_RUNS = 5
MIN_CANCELLED = 10


def suppressed_paths(task: HeldTask) -> frozenset[Path]:
    """Worked out only when an outcome comes: a caller that reports nothing tells against no path."""
    state, given = task.state, task.given

    def find() -> frozenset[Path]:
        answered = state.answered
        suspects = [path for path, times in state.cancelled.items() if times >= MIN_CANCELLED]
        lost = [
            p for p, times in given.items() if times >= MIN_SUGGESTIONS and answered.get(p, 0) < KNOWN_RUNS
        ]
        if lost and any(2 * answered.get(path, 0) >= times for path, times in given.items()):
            suspects += lost
        return frozenset(path for path in suspects if state.evidence.runs_of(path) < KNOWN_RUNS)

    return state.record.memo("suppressed", find)
