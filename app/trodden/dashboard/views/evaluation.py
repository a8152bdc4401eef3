"""The evaluation's tab, and its card on a task's first page."""

import heapq
from typing import NamedTuple
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.formats import as_json
from trodden.dashboard.forms import form_of, text_in
from trodden.dashboard.pages import page_router, redirect, render_task
from trodden.dashboard.visit import task_url
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json, TaskName
from trodden.domain.path_text import doubt_about, path_from_text
from trodden.domain.settings import TaskChange
from trodden.domain.validation import validate
from trodden.evaluation.saved import SavedEvaluations
from trodden.evaluation.schemas import DEFAULT_PATHS, UNIFORM, EvaluationRequest
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, READERS, caller_of
from trodden.runtime.held_task import HeldTask
from trodden.runtime.task_cache import TaskCache
from trodden.state.task_state import TaskState
from trodden.tasks.changes import TaskEditor
from trodden_learners.core.baseline import DEFAULT_SHARE
from trodden_learners.registry import LEARNERS

# What a report that an earlier release saved does not have.
NEWER_FIELDS = dict.fromkeys(("times_run", "hindsight", "remedy"))

router = page_router()


class Scale(NamedTuple):
    low: float
    high: float

    def at(self, value: float) -> float:
        """In percent of a bar's width."""
        return round(100 * (value - self.low) / (self.high - self.low), 1)


def _scale(items: list[Json], logged: Json | None) -> Scale:
    ends = [item["value"][end] for item in items if item["value"] for end in ("low", "high")]
    ends.append(logged["value"] if logged else 0.5)
    return Scale(min(ends) - 0.01, max(ends) + 0.01)


async def _shown(request: Request, task: HeldTask) -> Json:
    state = await provide(request, SavedEvaluations).latest(task.id)
    items = [NEWER_FIELDS | item for item in state.report["items"]] if state.report else []
    learners = [item for item in items if item.get("learner", UNIFORM) != UNIFORM]
    learners.sort(key=lambda item: (item["value"] is None, -item["value"]["mean"] if item["value"] else 0))
    # By their keys in an address. Random choice has the empty one, and so is the default.
    rivals = {as_json(item["path"]) if "path" in item else "": item for item in items if item not in learners}
    asked = request.query_params.get("baseline", "")
    return {
        "task": task.name,
        "saved": state,
        "learners": learners,
        "rivals": rivals,
        "rival": asked if asked in rivals else "",
        "scale": _scale(learners, state.report and state.report["logged"]),
        "baseline": task.state.settings.all["baseline"],
        "goal": task.state.settings.goal,
    }


async def _page(request: Request, task: HeldTask, refused: Problem | None = None) -> Response:
    return await render_task(
        request, task.name, "evaluation/page.html", refused, shown=await _shown(request, task)
    )


@router.get("/tasks/{task}/evaluation", openapi_extra=READERS)
async def evaluation_page(request: Request, task: TaskName) -> Response:
    return await _page(request, await provide(request, TaskCache).get(task))


def _rival_paths(state: TaskState) -> list[list[str]]:
    """The baseline's, the first that was seen, and the most run."""
    tallies, baseline = state.evidence.paths, state.settings.all["baseline"]
    run = [path for path, tally in tallies.items() if tally.runs]
    busiest = set(heapq.nlargest(DEFAULT_PATHS, run, key=lambda path: tallies[path].runs))
    seen = [list(path) for position, path in enumerate(run) if path in busiest or not position]
    return [*baseline["paths"][:1], *seen] if baseline else seen


def _doubt(state: TaskState, path: list[str]) -> str | None:
    declared = state.settings.declared
    return doubt_about(path, set(declared.steps if declared else ()).union(*state.evidence.paths))


@router.post("/tasks/{task}/evaluation", openapi_extra=ADMINS)
async def start_evaluation(request: Request, task: TaskName) -> Response:
    held, address = await provide(request, TaskCache).get(task), task_url(task, "evaluation")
    paths = await held.read(_rival_paths)
    try:
        if text := text_in(form_of(request), "paths"):
            (named,) = validate({"paths": [path_from_text(text)]}, EvaluationRequest).paths or []
            if doubt := await held.read(lambda state: _doubt(state, named)):
                raise invalid("paths", doubt)
            paths, address = [named, *paths], f"{address}?{urlencode({'baseline': as_json(named)})}"
        wanted = validate({"learners": [*LEARNERS, UNIFORM], "paths": paths}, EvaluationRequest)
        started = await provide(request, SavedEvaluations).start(held, wanted)
    except Problem as problem:
        return await _page(request, held, problem)
    return redirect(request, address, None if started else "One is under way already.")


async def _change(request: Request, task: str, fields: Json) -> HeldTask:
    await provide(request, TaskCache).get(task)
    change = validate(fields | {"reason": "Chosen from an evaluation."}, TaskChange)
    return await provide(request, TaskEditor).change(task, change, caller_of(request))


@router.post("/tasks/{task}/evaluation/baseline", openapi_extra=ADMINS)
async def adopt_baseline(request: Request, task: TaskName) -> Response:
    path = path_from_text(text_in(form_of(request), "path") or "")
    try:
        held = await _change(request, task, {"baseline": {"paths": [path]}})
    except Problem as problem:
        return await _page(request, await provide(request, TaskCache).get(task), problem)
    notice = f"{DEFAULT_SHARE:.0%} of jobs now get the baseline. Settings can change or end it."
    if held.state.settings.attempts > 1:
        notice += " It gives up after this one path, so add your fallbacks there."
    return redirect(request, task_url(task), notice)


@router.post("/tasks/{task}/evaluation/switch", openapi_extra=ADMINS)
async def switch_learner(request: Request, task: TaskName) -> Response:
    held = await _change(request, task, {"learner": text_in(form_of(request), "learner") or ""})
    return redirect(
        request, task_url(task, "evaluation"), f"The learner is now {held.state.settings.learner}."
    )


async def panel(request: Request, task: HeldTask) -> Json | None:
    return await _shown(request, task) if task.state.outcomes else None
