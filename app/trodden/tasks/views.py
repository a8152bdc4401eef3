"""What has been learned of one task, as callers see it."""

import time
from collections.abc import Mapping

from trodden.domain.fields import Json
from trodden.domain.times import iso_or_none
from trodden.recommend.health import too_fragile
from trodden.runtime.suggestions import lacks_outcomes
from trodden.state.lock_watch import Lock
from trodden.state.summary import summarise
from trodden.state.task_state import TaskState
from trodden_learners.core.intervals import wilson
from trodden_learners.core.run import Path
from trodden_learners.core.tallies import PathTally, StepTally
from trodden_learners.core.traffic import band
from trodden_learners.models.step_model import success_estimate

COMMONEST_ERRORS = 5


def band_under(lock: Lock | None, path: Path, k: float, task_runs: int) -> str:
    return lock.mode if lock is not None and lock.path == path else band(k, task_runs)


def show_lock(task: str, lock: Lock, degraded: bool) -> Json:
    return {"task": task, **lock.stored, "mode": lock.mode, "degraded": degraded}


def lock_view(memory: TaskState) -> Json | None:
    lock = memory.watch.lock(time.time())
    return None if lock is None else show_lock(memory.name, lock, memory.watch.degraded(memory.habit))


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


def task_view(memory: TaskState) -> Json:
    return headline(memory.name, summarise(memory), memory.watch.lock(time.time())) | memory.settings.all


def listed_paths(memory: TaskState, suggested: Mapping[Path, int]) -> list[Path]:
    """Those run, recommended, locked or declared by name; the highest K first."""
    tallies, lock = memory.evidence.paths, memory.watch.lock(time.time())
    named = [*map(tuple, memory.settings.all["paths"] or ()), *([lock.path] if lock else [])]
    unanswered = (path for path, n in suggested.items() if lacks_outcomes(n, memory.answered.get(path, 0)))
    paths = dict.fromkeys([*tallies, *named, *unanswered])
    return sorted(paths, key=lambda p: (-memory.habit.k(p), -tallies[p].runs if p in tallies else 0, p))


def path_view(memory: TaskState, path: Path, suggested: Mapping[Path, int]) -> Json:
    evidence = memory.evidence
    tally, k = evidence.paths.get(path) or PathTally(), memory.habit.k(path)
    success = success_estimate(evidence, path)
    return {
        "path": list(path),
        "runs": tally.runs,
        "successes": tally.successes,
        "cancelled": memory.cancelled.get(path, 0),
        "k": k,
        "band": band_under(memory.watch.lock(time.time()), path, k, evidence.total.runs),
        "success": success._asdict(),
        "reward": tally.reward / tally.runs if tally.runs else None,
        "cost": tally.cost,
        "latency_ms": _milliseconds(tally.seconds),
        "allowed": path in memory.space,
        "over_budget": too_fragile(memory, path),
        "suggested": suggested.get(path, 0),
        "missing_outcomes": lacks_outcomes(suggested.get(path, 0), memory.answered.get(path, 0)),
    }


def known_steps(memory: TaskState) -> list[str]:
    """Those run, named in a path that was run, or declared; the most failures first."""
    evidence, declared = memory.evidence, memory.settings.declared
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


def step_view(memory: TaskState, step: str, blocked: frozenset[str]) -> Json:
    tally = memory.evidence.steps.get(step) or StepTally()
    errors = sorted(tally.errors.items(), key=lambda item: (-item[1], item[0]))[:COMMONEST_ERRORS]
    return step_counts(step, tally.runs, tally.failures) | {
        "cost": tally.cost,
        "latency_ms": _milliseconds(tally.seconds),
        "errors": [{"error": error, "count": times} for error, times in errors],
        "blocked": step in blocked,
    }


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds * 1000, 6)
