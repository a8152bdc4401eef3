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
from trodden.evaluation import saved
from trodden.evaluation.schemas import EvaluationRequest
from trodden.http.roles import ADMINS, READERS, caller_of
from trodden.server.service import service_of
from trodden.state.task_state import TaskState
from trodden.tasks.changes import change_task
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


async def _shown(request: Request, memory: TaskState) -> Json:
    state = await service_of(request).database.read(saved.load_saved, memory.id)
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


async def _page(request: Request, memory: TaskState, refused: Problem | None = None) -> Response:
    return render_task(request, memory, "evaluation/page.html", refused, shown=await _shown(request, memory))


@router.get("/tasks/{task}/evaluation", openapi_extra=READERS)
async def evaluation_page(request: Request, task: TaskName) -> Response:
    return await _page(request, await service_of(request).shelf.get(task))


@router.post("/tasks/{task}/evaluation", openapi_extra=ADMINS)
async def start_evaluation(request: Request, task: TaskName) -> Response:
    service = service_of(request)
    memory = await service.shelf.get(task)
    tallies = memory.evidence.paths
    busiest = set(heapq.nlargest(BASELINES, tallies, key=lambda path: tallies[path].runs))
    paths = [list(path) for position, path in enumerate(tallies) if path in busiest or not position]
    try:
        own = json_in(form_of(request), "paths")
        fields = {"learners": list(LEARNERS), "paths": paths if own is None else [own, *paths]}
        started = await saved.start(service, memory, validate(fields, EvaluationRequest))
    except Problem as problem:
        return await _page(request, memory, problem)
    return redirect(request, task_url(task, "evaluation"), None if started else "One is under way already.")


@router.post("/tasks/{task}/evaluation/switch", openapi_extra=ADMINS)
async def switch_learner(request: Request, task: TaskName) -> Response:
    service = service_of(request)
    await service.shelf.get(task)
    fields = {"learner": text_in(form_of(request), "learner") or "", "reason": "Chosen from an evaluation."}
    memory = await change_task(service, task, validate(fields, TaskChange), caller_of(request).actor)
    return redirect(request, task_url(task, "evaluation"), f"The learner is now {memory.settings.learner}.")


async def panel(request: Request, memory: TaskState) -> Json | None:
    return await _shown(request, memory) if memory.outcomes else None
