"""Turning a run's attempts into outcomes. Each step that ran is in exactly one of them."""

from trodden.domain import limits
from trodden.domain.fields import Json
from trodden.domain.times import iso
from trodden.runs.schemas import Verdict
from trodden.runs.state import Attempt, GuidedRun


def is_full(attempt: Attempt) -> bool:
    return len(attempt.carried) + len(attempt.steps) >= limits.PATH_STEPS


def close_at_failure(run: GuidedRun, unrun: list[str]) -> None:
    """Its last step ended it."""
    attempt = run.state.attempt
    _close(run, unrun, success=False, failed_step=len(attempt.carried) + len(attempt.steps) - 1)


def close_unfinished(run: GuidedRun) -> None:
    """An attempt as long as a path may be has failed, as one that timed out has."""
    _close(run, [], success=False)


def cancel(run: GuidedRun) -> None:
    """Nobody knows how it would have ended, so it is kept and teaches nothing."""
    if run.state.attempt.steps:
        _close(run, _unrun(run), cancelled=True)


def conclude(run: GuidedRun, verdict: Verdict) -> None:
    state = run.state
    if verdict.cancelled:
        cancel(run)
    # Otherwise the last attempt's failure is already counted, and no other has begun.
    elif state.attempt.steps or not state.outcomes or state.route.complete:
        # Steps that a success did not need must not share in it.
        unrun, gave_up = ([], None) if verdict.success else (_unrun(run), state.route.gave_up or None)
        _close(run, unrun, success=verdict.success, reward=verdict.reward, gave_up=gave_up)


def _unrun(run: GuidedRun) -> list[str]:
    """An agent that went its own way did not set out to run the rest."""
    return [] if run.state.attempt.strayed else run.state.route.rest


def _close(run: GuidedRun, unrun: list[str], **ending: object) -> None:
    brief, state, attempt = run.brief, run.state, run.state.attempt
    state.outcomes += 1
    path = [*attempt.carried, *(step["name"] for step in attempt.steps), *unrun][: limits.PATH_STEPS]
    outcome: Json = {
        "id": run.outcome_id(state.outcomes),
        "task": brief.task,
        "decision_id": attempt.decision_id,
        "path": path,
        "done": attempt.carried,
        "tried": state.tried,
        "job": run.job,
        "steps": _unambiguous(attempt, path),
        "context": brief.context,
        "user": brief.user,
        "at": iso(state.updated_at),
    }
    state.owed.append({field: value for field, value in (outcome | ending).items() if value is not None})
    if ending.get("success") is False:
        failed: Json = {"path": path}
        if "failed_step" in ending:
            failed |= {"failed_step": ending["failed_step"], "error": attempt.steps[-1].get("error")}
        state.tried = [*state.tried, failed][-limits.ATTEMPTS :]
    state.attempt = Attempt(carried=state.route.done)


def _unambiguous(attempt: Attempt, path: list[str]) -> list[Json]:
    """In a path that repeats itself, its steps could be taken for the path's first. Those then come first."""
    names = [step["name"] for step in attempt.steps]
    if len(names) > len(attempt.carried) and path[: len(names)] == names:
        return [*({"name": name} for name in attempt.carried), *attempt.steps]
    return attempt.steps
