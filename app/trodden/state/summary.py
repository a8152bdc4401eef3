"""The few facts about a task that lists across tasks need. Each snapshot stores them."""

from trodden.domain.fields import Json
from trodden.state.jobs import jobs_of
from trodden.state.task_state import TaskState
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.tallies import StepTally
from trodden_learners.core.traffic import TrafficWindow

TREND_POINTS, TREND_RUNS = 20, 1000
MAX_LISTED_PATHS = 1000
LATEST_RUNS = 100
# A step that has not got worse is failing if it fails half of so many calls, and at least so often.
STEP_CALLS, STEP_FAILURES = 20, 5
_NO_CALLS = StepTally()


def summarise(state: TaskState) -> Json:
    return state.record.memo("summary", lambda: _summarise(state))


def _summarise(state: TaskState) -> Json:
    evidence, traffic = state.evidence, state.traffic
    leader = traffic.leader
    answered = sorted(state.answered.items(), key=lambda item: -item[1])[:MAX_LISTED_PATHS]
    return {
        "outcomes": state.outcomes,
        "runs": evidence.total.runs,
        "successes": evidence.total.successes,
        "jobs": list(jobs_of(evidence)),
        "later": [
            [failed + 1, tally.runs, tally.successes, tally.cost, tally.seconds]
            for failed, tally in sorted(evidence.by_attempt.items())
        ],
        "last_at": evidence.last_at,
        "leader": None if leader is None else list(leader),
        "k": 0.0 if leader is None else traffic.k(leader),
        "trend": success_trend(traffic),
        "lately": [sum(traffic.successes[-LATEST_RUNS:]), len(traffic.successes[-LATEST_RUNS:])],
        "failing": failing_steps(state),
        "degraded": state.watch.degraded,
        "goal_status": state.record.goal and state.record.goal.status()._asdict(),
        "goal_missed": list(state.record.goal.missed) if state.record.goal else [],
        "gain": _gain(state),
        "over_budget": _paths_over_budget(state),
        "steps": {step: calls_of(evidence, step) for step in evidence.steps | evidence.later.steps},
        "context_keys": list(state.context_keys),
        "answered": [[list(path), n] for path, n in answered],
    }


def _gain(state: TaskState) -> Json | None:
    gain = state.gain
    history = gain.trial.comparison.history(stride=4) if gain.baseline else None
    return None if history is None else {"verdict": gain.verdict, "history": list(map(list, history))}


def calls_of(evidence: Evidence, step: str) -> list[int]:
    """The step's calls and failures in first attempts, and then in later ones."""
    first, later = (counts.steps.get(step, _NO_CALLS) for counts in (evidence, evidence.later))
    return [first.runs, first.failures, later.runs, later.failures]


def success_trend(traffic: TrafficWindow) -> list[float]:
    """The success rate over the latest runs, in equal parts of at least five runs, oldest first."""
    latest = traffic.successes[-TREND_RUNS:]
    parts = min(TREND_POINTS, max(len(latest) // 5, 1)) if latest else 0
    pieces = (latest[len(latest) * i // parts : len(latest) * (i + 1) // parts] for i in range(parts))
    return [sum(piece) / len(piece) for piece in pieces]


def _paths_over_budget(state: TaskState) -> int:
    """Of the allowed paths that have been run."""
    if state.settings.fragility_budget is None:
        return 0
    return sum(state.allowed.over_budget(path) and path in state.allowed for path in state.evidence.paths)


def failing_steps(state: TaskState) -> dict[str, list[int]]:
    """Calls and failures of the steps in use that have got worse, or lately fail half the time."""
    record, failing = state.record, {}
    first, jobs = state.evidence.total, jobs_of(state.evidence)
    # A cheap first try may be meant to fail often, if later attempts rescue most of its jobs.
    rescued = 2 * (jobs.successes - first.successes) > jobs.started - first.successes
    for step in record.failed_after:
        series = record.step_series.get(step)
        if (
            series is None
            or not series.results
            or state.traffic.runs_since(*series.moment(-1)) >= LATEST_RUNS
        ):
            continue
        fall = record.step_degradation(step)
        worked, calls = series.latest(max(STEP_CALLS, fall.runs if fall else 0))
        seldom_works = not worked if rescued else 2 * worked <= calls
        if fall is not None or (calls - worked >= STEP_FAILURES and seldom_works):
            failing[step] = [calls, calls - worked]
    return failing
