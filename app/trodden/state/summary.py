"""The few facts about a task that lists across tasks need. Each snapshot stores them."""

from trodden.domain.fields import Json
from trodden.recommend.health import too_fragile
from trodden.state.recent import RecentRuns
from trodden.state.task_state import TaskState
from trodden_learners.core.run import Path, Run
from trodden_learners.core.traffic import TrafficWindow, clearly_worse

TREND_POINTS, TREND_RUNS = 20, 1000
MAX_LISTED_PATHS = 1000
LATEST_RUNS = 100
# A step is judged by this many of its latest calls, and never on fewer failures than this.
STEP_CALLS, STEP_FAILURES = 20, 5


def summarise(memory: TaskState) -> Json:
    return memory.derived("summary", lambda: _summarise(memory))


def _summarise(memory: TaskState) -> Json:
    evidence, habit = memory.evidence, memory.habit
    leader = habit.leader
    answered = sorted(memory.answered.items(), key=lambda item: -item[1])[:MAX_LISTED_PATHS]
    return {
        "outcomes": memory.outcomes,
        "runs": evidence.total.runs,
        "successes": evidence.total.successes,
        "last_at": evidence.last_at,
        "leader": None if leader is None else list(leader),
        "k": 0.0 if leader is None else habit.k(leader),
        "trend": success_trend(habit),
        "lately": [sum(habit.successes[-LATEST_RUNS:]), len(habit.successes[-LATEST_RUNS:])],
        "failing": failing_steps(memory),
        "degraded": memory.watch.degraded(habit),
        "over_budget": len(over_budget(memory)),
        "steps": {step: [tally.runs, tally.failures] for step, tally in evidence.steps.items()},
        "answered": [[list(path), n] for path, n in answered],
    }


def success_trend(habit: TrafficWindow) -> list[float]:
    """The success rate over the latest runs, in equal parts of at least five runs, oldest first."""
    latest = habit.successes[-TREND_RUNS:]
    parts = min(TREND_POINTS, max(len(latest) // 5, 1)) if latest else 0
    pieces = (latest[len(latest) * i // parts : len(latest) * (i + 1) // parts] for i in range(parts))
    return [sum(piece) / len(piece) for piece in pieces]


def over_budget(memory: TaskState) -> list[Path]:
    """The allowed paths that have been run, and are confidently over the fragility budget."""
    if memory.settings.fragility_budget is None:
        return []
    risky = (path for path in memory.evidence.paths if too_fragile(memory, path))
    return [path for path in risky if path in memory.space]


def latest_runs(memory: TaskState) -> list[Run]:
    """Oldest first. Only the newest block is unpacked."""
    tail = RecentRuns()
    tail.blocks, tail.open = memory.recent.blocks[-1:], memory.recent.open
    return list(tail)[-LATEST_RUNS:]


def failing_steps(memory: TaskState) -> dict[str, list[int]]:
    """Calls and failures of the steps in use that lately fail half the time, or clearly more than before."""
    tallies = memory.evidence.steps
    calls: dict[str, list[bool]] = {s: [] for s, tally in tallies.items() if tally.failures >= STEP_FAILURES}
    for run in latest_runs(memory) if calls else ():
        for step, verdict in zip(run.path, run.verdicts, strict=True):
            if verdict is not None and step in calls:
                calls[step].append(verdict)
    failing = {}
    for step, verdicts in calls.items():
        tally, latest = tallies[step], verdicts[-STEP_CALLS:]
        runs, worked = len(latest), sum(latest)
        earlier = (tally.runs - tally.failures - worked, tally.runs - runs)
        if runs - worked >= STEP_FAILURES and (2 * worked <= runs or clearly_worse((worked, runs), earlier)):
            failing[step] = [runs, runs - worked]
    return failing
