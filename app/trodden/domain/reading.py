"""What a stored outcome teaches. The same reading checks a new one for contradictions."""

import logging
from collections.abc import Sequence

import orjson

from trodden.domain.distil.facts import signature
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json
from trodden.domain.outcome import OutcomeRecord
from trodden.domain.times import seconds_of
from trodden_learners.core.run import Attempt, Run, StepDetail, path_of
from trodden_learners.features.text import with_features

# In the order shown. The log also keeps `imported` and `claimed_at`, for the service's own use.
_SHOWN = tuple(dict.fromkeys(["id", "at", *OutcomeRecord.model_fields]))
# A stand-in can lay bare a number beside it, which the next pass replaces. Two or three are the most seen.
SIGNATURE_PASSES = 10

logger = logging.getLogger(__name__)


def shown(outcome: Json, task: str) -> Json:
    return {"task": task} | {field: outcome[field] for field in _SHOWN if field in outcome}


def verdicts_of(outcome: Json) -> list[bool | None]:
    """For each position: worked, failed, or not known. Raises if the outcome contradicts itself."""
    path, done = outcome["path"], outcome.get("done", [])
    success = outcome.get("success")
    if success is None and not outcome.get("cancelled"):
        raise invalid("success", "this field is required, unless `cancelled` is true")
    if done and path[: len(done)] != done:
        raise invalid(
            "done", "`path` must begin with these steps. Send the whole path, or other `done` steps."
        )
    verdicts: list[bool | None] = [None] * len(path)
    ended = _failed_position(outcome, path, len(done))
    if ended is not None:
        verdicts[: ended + 1] = [True] * ended + [False]
    if steps := outcome.get("steps"):
        first = _first_position(steps, path, len(done))
        last = first + len(steps) - 1
        if ended is not None and (last > ended or (last == ended and steps[-1].get("success"))):
            raise invalid("failed_step", "`steps` says that the run got past this step. Mend one of them.")
        for position, step in enumerate(steps, first):
            if "success" in step:
                verdicts[position] = step["success"]
            elif step.get("error"):
                verdicts[position] = False
            elif success or position < last:
                verdicts[position] = True
    elif success:
        verdicts = [True] * len(path)
    verdicts[: len(done)] = [None] * len(done)
    return verdicts


def _failed_position(outcome: Json, path: list[str], done: int) -> int | None:
    failed: int | str | None = outcome.get("failed_step")
    if failed is None:
        return None
    if outcome.get("success"):
        raise invalid(
            "failed_step", "no step ended a run that succeeded. Tell of a passing failure in `steps`."
        )
    if isinstance(failed, str):
        if failed not in path:
            raise invalid("failed_step", f"{failed!r} is not a step of the path")
        if path[done:].count(failed) > 1:
            raise invalid("failed_step", f"{failed!r} occurs more than once. Give its position, from 0.")
        failed = path.index(failed, done if failed in path[done:] else 0)
    if failed >= len(path):
        raise invalid("failed_step", f"positions count from 0, and the path has {len(path)} steps")
    if failed < done:
        raise invalid("failed_step", "this step is in `done`, so it had already succeeded")
    return failed


def settled_attempts(tried: Sequence[Json]) -> list[Json]:
    """One spelling for `tried`: each failed step by its position, and each error by its kind."""
    settled = []
    for index, attempt in enumerate(tried):
        try:
            position = _failed_position(attempt, attempt["path"], 0)
        except Problem as problem:
            problem.detail = f"tried[{index}].{problem.detail}"
            raise
        told = {"failed_step": position, "error": _lasting_signature(attempt.get("error", "")) or None}
        settled.append({"path": attempt["path"]} | {key: it for key, it in told.items() if it is not None})
    return settled


def _lasting_signature(error: str) -> str:
    """One that is its own signature, since a decision id, a correction and an import all settle it again."""
    for _ in range(SIGNATURE_PASSES):
        error, before = signature(error), error
        if error == before:
            break
    return error


def attempts_of(settled: Sequence[Json]) -> tuple[Attempt, ...]:
    return tuple(
        Attempt(path_of(each["path"]), each.get("failed_step"), each.get("error")) for each in settled
    )


def _first_position(steps: Sequence[Json], path: list[str], done: int) -> int:
    """After `done`, callers list the steps from the path's start or from where this attempt began."""
    names = [step["name"] for step in steps]
    for first in (0, done) if len(names) > done else (done, 0):
        if path[first : first + len(names)] == names:
            return first
    raise invalid("steps", "their names must be the first steps of `path`, in order")


def run_of(outcome: Json) -> Run | None:
    """None where there is nothing to learn: the run was cancelled, or a blocked tool may have ended it."""
    if outcome.get("cancelled"):
        return None
    path = path_of(outcome["path"])
    success, done = outcome["success"], len(outcome.get("done", ()))
    latency = outcome.get("latency_ms")
    run = Run(
        path,
        success,
        tuple(verdicts_of(outcome)),
        outcome.get("reward", float(success)),
        done,
        outcome.get("cost"),
        None if latency is None else latency / 1000,
        (),
        with_features(outcome.get("context", {}), outcome.get("text_features")),
        outcome.get("user"),
        outcome.get("expert", False),
        seconds_of(outcome["at"]),
        attempts_of(outcome["tried"]) if "tried" in outcome else (),
        outcome.get("gave_up", False),
    )
    if steps := outcome.get("steps"):
        _add_details(run, steps, _first_position(steps, outcome["path"], done))
    blocked = outcome.get("blocked")
    return _excuse(run, blocked) if blocked else run


def _add_details(run: Run, steps: Sequence[Json], first: int) -> None:
    details = [StepDetail()] * first
    for step in steps:
        latency, error = step.get("latency_ms"), step.get("error")
        seconds = None if latency is None else latency / 1000
        details.append(StepDetail(step.get("cost"), seconds, signature(error) if error else None))
    run.details = tuple(details)
    if own := details[run.done :]:
        if run.cost is None and all(detail.cost is not None for detail in own):
            run.cost = sum(detail.cost or 0.0 for detail in own)
        if run.seconds is None and all(detail.seconds is not None for detail in own):
            run.seconds = sum(detail.seconds or 0.0 for detail in own)


def _excuse(run: Run, blocked: Sequence[str]) -> Run | None:
    if not run.success:
        ended = run.failed_at
        if ended is not None:
            suspects = [run.path[ended]]
        else:
            suspects = [run.path[at] for at in range(run.done, len(run.path)) if not run.verdicts[at]]
        if any(step in blocked for step in suspects):
            return None
    run.verdicts = tuple(
        None if verdict is False and step in blocked else verdict
        for step, verdict in zip(run.path, run.verdicts, strict=True)
    )
    return run


def readable(text: str) -> Json | None:
    """None for a row that was damaged in the database, which must not hide the others."""
    try:
        outcome = orjson.loads(text)
    except ValueError:
        outcome = None
    if isinstance(outcome, dict) and isinstance(outcome.get("path"), list) and "at" in outcome:
        return outcome
    logger.error("Skipped an unreadable outcome in the log")
    return None


def readable_run(outcome: Json | None) -> Run | None:
    """`run_of`, for rows that may be damaged."""
    try:
        return None if outcome is None else run_of(outcome)
    except (Problem, LookupError, TypeError, ValueError, AttributeError):
        return None
