"""Pinning, locking and releasing, each reviewed before it is done."""

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from trodden.api.steering import Release
from trodden.dashboard.forms import expiry_in, form_of, json_in, lines_in, number_in, text_in
from trodden.dashboard.lock_review import forecast
from trodden.dashboard.pages import page_router, redirect, render_task
from trodden.dashboard.views.task import named_paths, path_id, path_row
from trodden.dashboard.visit import task_url
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import TaskName
from trodden.domain.validation import validate
from trodden.http.roles import ADMINS, caller_of
from trodden.server.service import service_of
from trodden.state.lock_watch import Lock
from trodden.state.task_state import TaskState
from trodden.steering import locks
from trodden.tasks import views

CHOICES = 7
OTHER = "other"

router = page_router()


@router.get("/tasks/{task}/steer", openapi_extra=ADMINS)
async def steer_page(request: Request, task: TaskName) -> Response:
    return _form(request, await service_of(request).shelf.get(task))


@router.post("/tasks/{task}/steer", openapi_extra=ADMINS)
async def steer(request: Request, task: TaskName) -> Response:
    service, form = service_of(request), form_of(request)
    memory, intent = await service.shelf.get(task), form.get("intent")
    if intent == "edit":
        return _form(request, memory)
    try:
        terms = _terms(form)
        if intent == "confirm":
            lock = await locks.set_lock(service, task, terms, caller_of(request).actor)
            return redirect(request, task_url(task), f"The path is {lock.mode}.")
        wanted, declared = Lock.of(terms.model_dump()), memory.settings.declared
        if declared is not None and wanted.path not in declared:
            raise invalid("path", "the task does not declare it. Declare it first, or choose another.")
    except Problem as problem:
        return _form(request, memory, problem)
    return await _review(request, memory, wanted)


@router.get("/tasks/{task}/steer/release", openapi_extra=ADMINS)
async def release_page(request: Request, task: TaskName) -> Response:
    memory = await service_of(request).shelf.get(task)
    if views.lock_view(memory) is None:
        return redirect(request, task_url(task), "There is no lock or pin to release.")
    return await _review(request, memory, None)


@router.post("/tasks/{task}/steer/release", openapi_extra=ADMINS)
async def release(request: Request, task: TaskName) -> Response:
    service = service_of(request)
    try:
        terms = validate({"reason": text_in(form_of(request), "reason")}, Release)
        await locks.release_lock(service, task, terms.reason, caller_of(request).actor)
    except Problem as problem:
        return await _review(request, await service.shelf.get(task), None, problem)
    return redirect(request, task_url(task), "Released. The learner chooses again.")


def _terms(form: QueryParams) -> locks.LockRequest:
    path = lines_in(form, "steps") if form.get("path") == OTHER else json_in(form, "path")
    if path is None:
        raise invalid("path", "choose a path, or give the steps of another")
    terms = {"path": path, "k": number_in(form, "k"), "reason": text_in(form, "reason")}
    return validate(terms | {"expires_at": expiry_in(form)}, locks.LockRequest)


async def _review(
    request: Request, memory: TaskState, wanted: Lock | None, refused: Problem | None = None
) -> Response:
    expected = await forecast(service_of(request), memory, wanted)
    return render_task(request, memory, "review.html", refused, wanted=wanted, forecast=expected)


def _form(request: Request, memory: TaskState, refused: Problem | None = None) -> Response:
    listed, lock = views.listed_paths(memory, {}), views.lock_view(memory)
    declared, named = memory.settings.declared, named_paths(memory, listed)
    allowed = [path for path in listed if declared is None or path in declared]
    linked = request.query_params.get("to")
    first = [path for path in allowed if linked and path_id(path) == linked]
    first += [tuple(lock["path"])] if lock else []
    choices = [path_row(memory, path, {}, named) for path in dict.fromkeys([*first, *allowed[:CHOICES]])]
    return render_task(request, memory, "steer.html", refused, choices=choices)
