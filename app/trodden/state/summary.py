"""The few facts about a task that lists across tasks need. Each snapshot stores them."""

from trodden.domain.fields import Json
from trodden.state.jobs import jobs_of
from trodden.state.task_state import TaskState
from trodden_learners.core.evidence import Evidence
from trodden_learners.core.run import Path
from trodden_learners.core.tallies import StepTally
from trodden_learners.core.traffic import TrafficWindow
from trodden_learners.health.degradation import Degradation

TREND_POINTS, TREND_RUNS = 20, 1000
LATEST_RUNS = 100
_NO_CALLS = StepTally()


def summarise(state: TaskState) -> Json:
    return state.record.memo("summary", lambda: _summarise(state))


def _summarise(state: TaskState) -> Json:
    evidence, traffic = state.evidence, state.traffic
    leader, suspects = leader_of(state), state.record.suspects()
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
        "degraded_steps": {
            step: fall[:2] for step in suspects if isinstance(step, str) and (fall := fall_of(state, step))
        },
        "degraded": state.watch.degraded,
        "goal_status": state.record.goal and state.record.goal.status()._asdict(),
        "gain": _gain(state),
        # A task may declare thousands of steps, so those never run share one list.
        "steps": dict.fromkeys(state.settings.declared_steps, [0] * 4)
        | {step: calls_of(evidence, step) for step in (*evidence.steps, *evidence.later.steps)},
        "context_keys": list(state.context_keys),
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


def fall_of(state: TaskState, step: str) -> Degradation | None:
    """In first attempts, or else in later ones."""
    return state.record.step_degradation(step) or state.record.step_degradation(step, later=True)


def leader_of(state: TaskState) -> Path | None:
    """The path with the highest K. K remembers a dead path for long, so that gives way to any that works."""
    record, traffic = state.record, state.traffic

    def is_dead(path: Path) -> bool:
        fall = record.degradation(path)
        alarms = (record.alarm(each) for each in (path, fall.step) if each is not None) if fall else ()
        return any(alarm and 2 * alarm.successes < alarm.runs for alarm in alarms)

    leader = traffic.leader
    if leader is None or not is_dead(leader):
        return leader
    busiest = sorted(traffic.counts, key=lambda path: (traffic.counts[path], path), reverse=True)
    return next(
        (path for path in busiest if record.evidence.record(path).successes and not is_dead(path)), leader
    )
