"""A run as callers see it."""

from trodden.domain.fields import Json
from trodden.domain.times import iso, iso_or_none
from trodden.runs.state import GuidedRun


def direction(run: GuidedRun) -> Json:
    route = run.state.route
    step = route.next if run.state.status == "open" else None
    return {
        "next": step,
        "path": route.path,
        "done": route.position,
        "complete": route.complete,
        "advised": route.advised,
        "why": route.why,
    }


def headline(run: GuidedRun) -> Json:
    brief, state = run.brief, run.state
    return {
        "id": brief.id,
        "task": brief.task,
        "goal": brief.goal,
        "status": state.status,
        "next": direction(run)["next"],
        "stuck": state.working.stuck,
        "steps": state.steps,
        "milestones": state.milestones,
        "started_at": iso(brief.started_at),
        "updated_at": iso(state.updated_at),
    }


def ending(run: GuidedRun) -> Json:
    warnings = [f"The outcome {name} was refused: {cause}" for name, cause in run.state.refused.items()]
    return {"id": run.brief.id, "status": run.state.status, "ids": run.outcome_ids, "warnings": warnings}


def whole(run: GuidedRun) -> Json:
    brief = run.brief.model_dump(include={"invariants", "context", "user"})
    more = {"hash": run.state.head, "expires_at": iso_or_none(run.expires_at)}
    return headline(run) | direction(run) | brief | ending(run) | more
