"""What has been learned of one task, as callers see it."""

import time
from collections.abc import Mapping, Sequence

from trodden.domain.fields import Json
from trodden.domain.lock import Lock, band_under, show_lock
from trodden.domain.times import iso_or_none
from trodden.runtime.held_task import HeldTask
from trodden.runtime.linked_tasks import LinkedTasks
from trodden.runtime.suggestions import lacks_outcomes
from trodden.state.summary import summarise
from trodden.state.task_state import TaskState
from trodden_learners.core.intervals import Estimate, wilson
from trodden_learners.core.run import Path
from trodden_learners.core.tallies import PathTally, StepTally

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
        "leader": leader,
        "last_outcome_at": iso_or_none(summary["last_at"]),
        "lock": lock and show_lock(name, lock, summary["degraded"]),
    }


def task_view(state: TaskState) -> Json:
    return headline(state.name, summarise(state), state.watch.lock(time.time())) | state.settings.all


def listed_paths(state: TaskState, suggested: Mapping[Path, int]) -> list[Path]:
    """Those run, recommended, locked or declared by name; the highest K first."""
    tallies, lock = state.evidence.paths, state.watch.lock(time.time())
    named = [*map(tuple, state.settings.all["paths"] or ()), *([lock.path] if lock else [])]
    unanswered = (path for path, n in suggested.items() if lacks_outcomes(n, state.answered.get(path, 0)))
    paths = dict.fromkeys([*tallies, *named, *unanswered])
    return sorted(paths, key=lambda p: (-state.traffic.k(p), -tallies[p].runs if p in tallies else 0, p))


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
        "degraded": state.record.degradation(path) is not None,
        "reward": tally.reward / tally.runs if tally.runs else None,
        "cost": tally.cost,
        "latency_ms": _milliseconds(tally.seconds),
        "allowed": path in state.allowed,
        "over_budget": state.allowed.over_budget(path),
        "suggested": suggested.get(path, 0),
        "missing_outcomes": lacks_outcomes(suggested.get(path, 0), state.answered.get(path, 0)),
    }


def known_steps(state: TaskState) -> list[str]:
    """Those run, named in a path that was run, or declared; the most failures first."""
    evidence, declared = state.evidence, state.settings.declared
    named = (step for path in evidence.paths for step in path)
    steps = {*evidence.steps, *named, *(declared.steps if declared is not None else ())}
    return sorted(
        steps, key=lambda step: (-evidence.steps[step].failures if step in evidence.steps else 0, step)
    )


def step_counts(step: str, runs: int, failures: int) -> Json:
    return {
        "step": step,
        "runs": runs,
        "failures": failures,
        "success": wilson(runs - failures, runs)._asdict(),
    }


def step_view(state: TaskState, step: str, blocked: frozenset[str]) -> Json:
    tally, fall = state.evidence.steps.get(step) or StepTally(), state.record.step_degradation(step)
    errors = sorted(tally.errors.items(), key=lambda item: (-item[1], item[0]))[:COMMONEST_ERRORS]
    return step_counts(step, tally.runs, tally.failures) | {
        "success": wilson(*(fall[:2] if fall else (tally.runs - tally.failures, tally.runs)))._asdict(),
        "degraded": fall is not None,
        "cost": tally.cost,
        "latency_ms": _milliseconds(tally.seconds),
        "errors": [{"error": error, "count": times} for error, times in errors],
        "blocked": step in blocked,
    }


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds * 1000, 6)
