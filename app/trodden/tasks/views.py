"""What has been learned of one task, as callers see it."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence

from trodden.domain.fields import Json
from trodden.domain.lock import Lock, band_under, show_lock
from trodden.domain.times import iso_or_none
from trodden.runtime.held_task import HeldTask
from trodden.runtime.linked_tasks import LinkedTasks
from trodden.runtime.suggestions import lacks_outcomes
from trodden.state.jobs import Jobs, later_runs
from trodden.state.summary import calls_of, fall_of, summarise
from trodden.state.task_state import TaskState
from trodden_learners.core.intervals import Estimate, wilson
from trodden_learners.core.run import Path
from trodden_learners.core.tallies import PathTally, Spend, StepTally, pooled, pooled_latencies

COMMONEST_ERRORS = 5


def lock_view(state: TaskState) -> Json | None:
    lock = state.watch.lock(time.time())
    return None if lock is None else show_lock(state.name, lock, state.watch.degraded)


def headline(name: str, summary: Json, lock: Lock | None) -> Json:
    """A task in a line, from its summary."""
    leader = summary["leader"]
    if leader is not None:
        k = summary["k"]
        leader = {"path": leader, "k": k, "band": band_under(lock, tuple(leader), k, summary["runs"])}
    return {
        "name": name,
        "outcomes": summary["outcomes"],
        "success": wilson(summary["successes"], summary["runs"])._asdict(),
        "jobs": _jobs_view(summary),
        "goal_status": summary["goal_status"],
        "leader": leader,
        "last_outcome_at": iso_or_none(summary["last_at"]),
        "lock": lock and show_lock(name, lock, summary["degraded"]),
    }


def _jobs_view(summary: Json) -> Json:
    jobs = Jobs(*summary["jobs"])
    return {
        "count": jobs.started,
        "successes": jobs.successes,
        "success": wilson(jobs.successes, jobs.started)._asdict(),
        **_spending(jobs),
        "later": [
            {
                "attempt": number,
                **_record(runs, successes),
                "cost": cost,
                "latency_ms": _milliseconds(seconds),
            }
            for number, runs, successes, cost, seconds in summary["later"]
        ],
    }


def _record(runs: int, successes: int) -> Json:
    return {"runs": runs, "successes": successes, "success": wilson(successes, runs)._asdict()}


def _spending(spend: Spend | Jobs) -> Json:
    return {"cost": spend.cost, "latency_ms": _milliseconds(spend.seconds)}


def _spending_with_percentiles(*tallies: PathTally | StepTally | None) -> Json:
    latencies = pooled_latencies(tallies)
    percentiles = {"p50_ms": latencies.percentile_ms(50), "p95_ms": latencies.percentile_ms(95)}
    return _spending(pooled(*tallies)) | percentiles


def task_view(state: TaskState) -> Json:
    return headline(state.name, summarise(state), state.watch.lock(time.time())) | state.settings.all


def listed_paths(state: TaskState, suggested: Mapping[Path, int]) -> list[Path]:
    """Those run, recommended, locked or declared by name; the highest K first."""
    tallies, lock = state.evidence.paths, state.watch.lock(time.time())
    named = [*map(tuple, state.settings.all["paths"] or ()), *([lock.path] if lock else [])]
    unanswered = (path for path, n in suggested.items() if lacks_outcomes(n, state.answered.get(path, 0)))
    paths = dict.fromkeys([*tallies, *named, *unanswered])

    def rank(path: Path) -> tuple[float, int, int, Path]:
        later = sum(tally.runs for tally in later_runs(state.evidence, path))
        return -state.traffic.k(path), -tallies[path].runs if path in tallies else 0, -later, path

    return sorted(paths, key=rank)


async def path_views(
    linked: LinkedTasks, task: HeldTask, paths: Sequence[Path], suggested: Mapping[Path, int]
) -> list[Json]:
    chances = zip(paths, await linked.estimates(task, paths), strict=True)
    return await task.run(
        ("path views", len(paths).bit_length()),
        lambda: [_path_view(task.state, path, success, suggested) for path, success in chances],
    )


def _path_view(state: TaskState, path: Path, success: Estimate, suggested: Mapping[Path, int]) -> Json:
    evidence = state.evidence
    tally, k = evidence.paths.get(path) or PathTally(), state.traffic.k(path)
    return {
        "path": list(path),
        "runs": tally.runs,
        "successes": tally.successes,
        "cancelled": state.cancelled.get(path, 0),
        "k": k,
        "band": band_under(state.watch.lock(time.time()), path, k, evidence.total.runs),
        "success": success._asdict(),
        "degraded": any(state.record.degradation(path, later=later) for later in (False, True)),
        "reward": tally.reward / tally.runs if tally.runs else None,
        **_spending_with_percentiles(tally, evidence.later.paths.get(path)),
        "later": _later_view(state, path),
        "allowed": path in state.allowed,
        "over_budget": state.allowed.over_budget(path),
        "suggested": suggested.get(path, 0),
        "missing_outcomes": lacks_outcomes(suggested.get(path, 0), state.answered.get(path, 0)),
    }


def _later_view(state: TaskState, path: Path) -> Json | None:
    tallies, fall = later_runs(state.evidence, path), state.record.degradation(path, later=True)
    runs, successes = sum(tally.runs for tally in tallies), sum(tally.successes for tally in tallies)
    return (
        _record(runs, successes) | _spending(pooled(*tallies)) | health(fall and fall[:2]) if runs else None
    )


def health(latest: Sequence[int] | None) -> Json:
    """What is degraded is judged by its latest (successes, runs)."""
    return {"degraded": True, "success": wilson(*latest)._asdict()} if latest else {"degraded": False}


def known_steps(state: TaskState) -> list[str]:
    """Those run, named in a path that was run, or declared; the most failures first."""
    evidence, declared = state.evidence, state.settings.declared
    named = (step for path in evidence.paths for step in path)
    steps = {
        *evidence.steps,
        *evidence.later.steps,
        *named,
        *(declared.steps if declared is not None else ()),
    }
    return sorted(steps, key=lambda step: most_failures_first(step, calls_of(evidence, step)))


def most_failures_first(step: str, calls: Sequence[int]) -> tuple[int, str]:
    _, failures, _, later_failures = calls
    return -failures - later_failures, step


def step_counts(step: str, calls: Sequence[int]) -> Json:
    def counts(runs: int, failures: int) -> Json:
        return {"runs": runs, "failures": failures, "success": wilson(runs - failures, runs)._asdict()}

    total = counts(calls[0] + calls[2], calls[1] + calls[3])
    return {"step": step, **total, "later": counts(*calls[2:]) if calls[2] else None}


def step_view(state: TaskState, step: str, blocked: frozenset[str]) -> Json:
    evidence, fall = state.evidence, fall_of(state, step)
    tallies = [counts.steps[step] for counts in (evidence, evidence.later) if step in counts.steps]
    seen = sum((Counter(tally.errors) for tally in tallies), Counter[str]())
    errors = sorted(seen.items(), key=lambda item: (-item[1], item[0]))[:COMMONEST_ERRORS]
    return step_counts(step, calls_of(evidence, step)) | {
        **health(fall and fall[:2]),
        **_spending_with_percentiles(*tallies),
        "errors": [{"error": error, "count": times} for error, times in errors],
        "blocked": step in blocked,
    }


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds * 1000, 6)
