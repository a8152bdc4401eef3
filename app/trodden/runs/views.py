"""A run as callers see it."""

from trodden.kit.schema import Json
from trodden.kit.times import iso, iso_or_none
from trodden.runs.state import Run


def direction(run: Run) -> Json:
    route = run.state.route
    step = route.next if run.state.status == "open" else None
    return {
        "next": step,
        "path": route.path,
        "done": route.position,
        "complete": route.complete,
        "why": route.why,
    }


def headline(run: Run) -> Json:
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


def ending(run: Run) -> Json:
    warnings = [f"The outcome {name} was refused: {cause}" for name, cause in run.state.refused.items()]
    return {"id": run.brief.id, "status": run.state.status, "ids": run.outcome_ids, "warnings": warnings}


def whole(run: Run) -> Json:
    brief = run.brief.model_dump(include={"invariants", "context", "user"})
    more = {"hash": run.state.head, "expires_at": iso_or_none(run.expires_at)}
    return headline(run) | direction(run) | brief | ending(run) | more
