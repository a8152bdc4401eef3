"""The evaluation's tab, and its card on a task's first page."""

import heapq
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.formats import as_json
from trodden.dashboard.forms import form_of, json_in, text_in
from trodden.dashboard.pages import page_router, redirect, render_task
from trodden.dashboard.visit import task_url
from trodden.domain.errors import Problem
from trodden.domain.fields import Json, TaskName
from trodden.domain.settings import TaskChange
from trodden.domain.validation import validate
from trodden.evaluation.saved import SavedEvaluations
from trodden.evaluation.schemas import EvaluationRequest
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, READERS, caller_of
from trodden.runtime.held_task import HeldTask
from trodden.runtime.task_cache import TaskCache
from trodden.state.task_state import TaskState
from trodden.tasks.changes import TaskEditor
from trodden_learners.registry import LEARNERS

BASELINES = 30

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
    items = state.report["items"] if state.report else []
    learners = [item for item in items if "learner" in item]
    learners.sort(key=lambda item: (item["value"] is None, -item["value"]["mean"] if item["value"] else 0))
    paths = [item for item in items if "path" in item]
    chosen = (item for item in paths if as_json(item["path"]) == request.query_params.get("baseline"))
    # Paths are in the order that the task first saw them, so the default is the likeliest "old path".
    baseline = next(chosen, None) or next(
        (item for item in paths if item["value"]), paths[0] if paths else None
    )
    scale = _scale(learners, state.report and state.report["logged"])
    return {"saved": state, "learners": learners, "paths": paths, "baseline": baseline, "scale": scale}


async def _page(request: Request, task: HeldTask, refused: Problem | None = None) -> Response:
    return await render_task(
        request, task.name, "evaluation/page.html", refused, shown=await _shown(request, task)
    )


@router.get("/tasks/{task}/evaluation", openapi_extra=READERS)
async def evaluation_page(request: Request, task: TaskName) -> Response:
    return await _page(request, await provide(request, TaskCache).get(task))


def _baselines(state: TaskState) -> list[list[str]]:
    tallies = state.evidence.paths
    busiest = set(heapq.nlargest(BASELINES, tallies, key=lambda path: tallies[path].runs))
    return [list(path) for position, path in enumerate(tallies) if path in busiest or not position]


@router.post("/tasks/{task}/evaluation", openapi_extra=ADMINS)
async def start_evaluation(request: Request, task: TaskName) -> Response:
    held = await provide(request, TaskCache).get(task)
    paths = await held.read(_baselines)
    try:
        own = json_in(form_of(request), "paths")
        fields = {"learners": list(LEARNERS), "paths": paths if own is None else [own, *paths]}
        started = await provide(request, SavedEvaluations).start(held, validate(fields, EvaluationRequest))
    except Problem as problem:
        return await _page(request, held, problem)
    return redirect(request, task_url(task, "evaluation"), None if started else "One is under way already.")


@router.post("/tasks/{task}/evaluation/switch", openapi_extra=ADMINS)
async def switch_learner(request: Request, task: TaskName) -> Response:
    await provide(request, TaskCache).get(task)
    fields = {"learner": text_in(form_of(request), "learner") or "", "reason": "Chosen from an evaluation."}
    held = await provide(request, TaskEditor).change(
        task, validate(fields, TaskChange), caller_of(request).actor
    )
    return redirect(
        request, task_url(task, "evaluation"), f"The learner is now {held.state.settings.learner}."
    )


async def panel(request: Request, task: HeldTask) -> Json | None:
    return await _shown(request, task) if task.state.outcomes else None
