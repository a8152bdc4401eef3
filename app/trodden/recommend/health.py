"""What a path's record says against it, whichever learner is asked."""

from trodden.runtime.suggestions import MIN_SUGGESTIONS
from trodden.state.task_state import TaskState
from trodden_learners.core.intervals import wilson
from trodden_learners.core.run import Path
from trodden_learners.core.traffic import SLUMP_RUNS, SLUMP_Z, clearly_worse
from trodden_learners.models.step_model import success_estimate

# A slump is looked for among this many of the task's latest runs, so it lapses once a path is left alone.
SLUMP_REACH = 4 * SLUMP_RUNS
SLUMP_FALL = 0.2
# One or two failures happen to the best of paths, and a path that is left out cannot clear its name.
FAILURES_TO_CONDEMN = 3
# Below this many runs, a learner goes on wanting to try a path.
KNOWN_RUNS = 5
MIN_CANCELLED = 10
# A silent path is put back among the choices for one decision in this many.
PROBE_EVERY = 25


def slump(memory: TaskState, path: Path) -> tuple[int, int] | None:
    """The successes and runs among the path's latest, if those are clearly and much worse than the rest."""
    if path not in memory.derived("run lately", lambda: set(memory.habit.paths[-SLUMP_REACH:])):
        return None
    successes, runs = memory.habit.latest(path, SLUMP_REACH)
    record = memory.evidence.record(path)
    earlier = (record.successes - successes, record.runs - runs)
    fell = (
        clearly_worse((successes, runs), earlier) and earlier[0] / earlier[1] - successes / runs >= SLUMP_FALL
    )
    return (successes, runs) if fell else None


def too_fragile(memory: TaskState, path: Path, done: int = 0) -> bool:
    """Whether it is confidently over the task's fragility budget, on its whole record or of late."""
    budget, evidence = memory.settings.fragility_budget, memory.evidence
    if budget is None:
        return False
    if not done and (latest := slump(memory, path)) and 1 - wilson(*latest, z=SLUMP_Z).high > budget:
        return True
    if 1 - success_estimate(evidence, path, done).high <= budget:
        return False
    runs, successes, _ = evidence.record(path, done)
    at_its_steps = sum(evidence.steps[step].stopped for step in set(path[done:]) if step in evidence.steps)
    return max(runs - successes, at_its_steps) >= FAILURES_TO_CONDEMN - 1e-9


def resting(memory: TaskState) -> frozenset[Path]:
    """The paths to pass over in this decision, because trying them teaches nothing.

    A path whose runs are all cancelled or never reported stays unknown, so a learner would try it for ever.
    """
    silent = memory.derived("silent", lambda: _silent(memory))
    return silent if silent and memory.decisions % PROBE_EVERY else frozenset()


def _silent(memory: TaskState) -> frozenset[Path]:
    """Worked out only when an outcome comes: a caller that reports nothing tells against no path."""
    given, answered = memory.given, memory.answered
    suspects = [path for path, times in memory.cancelled.items() if times >= MIN_CANCELLED]
    lost = [p for p, times in given.items() if times >= MIN_SUGGESTIONS and answered.get(p, 0) < KNOWN_RUNS]
    if lost and any(2 * answered.get(path, 0) >= times for path, times in given.items()):
        suspects += lost
    return frozenset(path for path in suspects if memory.evidence.record(path).runs < KNOWN_RUNS)
