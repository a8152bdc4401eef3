"""The unproven paths that have been given out too often to give more before their outcomes come."""

from trodden.runtime.held_task import HeldTask
from trodden_learners.core.run import Path
from trodden_learners.core.tallies import make_room
from trodden_learners.policy.rollout import PROVEN_RUNS

# A path may have so many first attempts pending, and two more for each success.
FIRST_ALLOWANCE = 3
MAX_PATHS = 200


def note_given(task: HeldTask, path: Path) -> None:
    state, expected = task.state, task.expected
    if state.evidence.runs_of(path) < PROVEN_RUNS:
        if path not in expected:
            make_room(expected, MAX_PATHS, float)
        expected[path] = max(expected.get(path, 0), state.answered.get(path, 0)) + 1


def waiting_paths(task: HeldTask) -> frozenset[Path]:
    """None, for a caller that reports each run before it asks again."""
    evidence, answered, waiting = task.state.evidence, task.state.answered, []
    for path, expected in list(task.expected.items()):
        pending = expected - answered.get(path, 0)
        if pending <= 0:
            del task.expected[path]
        elif pending >= FIRST_ALLOWANCE:
            if evidence.runs_of(path) >= PROVEN_RUNS:
                del task.expected[path]
            elif pending >= FIRST_ALLOWANCE + 2 * evidence.record(path).successes:
                waiting.append(path)
    return frozenset(waiting)
