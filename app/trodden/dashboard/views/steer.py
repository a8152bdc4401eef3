"""Pinning, locking and releasing, each reviewed before it is done."""

import difflib
import time

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.forms import expiry_in, form_of, json_in, lines_in, number_in, text_in
from trodden.dashboard.pages import page_router, redirect, render_task
from trodden.dashboard.views.task import Letters, named_paths, path_id, path_rows
from trodden.dashboard.visit import task_url
from trodden.domain.errors import Problem, invalid
from trodden.domain.etags import lock_tag
from trodden.domain.fields import Json, TaskName
from trodden.domain.lock import Lock, LockRequest, Release
from trodden.domain.validation import validate
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, caller_of
from trodden.recommend.lock_review import LockReviewer
from trodden.runtime.held_task import HeldTask
from trodden.runtime.task_cache import TaskCache
from trodden.state.task_state import TaskState
from trodden.steering.steering import Steering
from trodden.tasks import views
from trodden_learners.core.run import Path

CHOICES = 7
OTHER = "other"

router = page_router()


@router.get("/tasks/{task}/steer", openapi_extra=ADMINS)
async def steer_page(request: Request, task: TaskName) -> Response:
    return await _form(request, task)


@router.post("/tasks/{task}/steer", openapi_extra=ADMINS)
async def steer(request: Request, task: TaskName) -> Response:
    form = form_of(request)
    held, intent = await provide(request, TaskCache).get(task), form.get("intent")
    if intent == "edit":
        return await _form(request, task)
    try:
        terms = _terms(form, await held.read(views.known_steps))
        wanted, declared = Lock.of(terms.model_dump()), await held.read(lambda state: state.settings.declared)
        if declared is not None and wanted.path not in declared:
            raise invalid("path", "the task does not declare it. Declare it first, or choose another.")
    except Problem as problem:
        return await _form(request, task, problem)
    if intent != "confirm":
        return await _review(request, task, wanted)
    try:
        tag = await _as_shown(held, form)
        lock = await provide(request, Steering).set_lock(task, terms, caller_of(request).actor, tag)
    except Problem as problem:
        return await _review(request, task, wanted, problem)
    return redirect(request, task_url(task), f"The path is {lock.mode}.")


@router.get("/tasks/{task}/steer/release", openapi_extra=ADMINS)
async def release_page(request: Request, task: TaskName) -> Response:
    if await provide(request, TaskCache).read(task, views.lock_view) is None:
        return redirect(request, task_url(task), "There is no lock or pin to release.")
    return await _review(request, task, None)


@router.post("/tasks/{task}/steer/release", openapi_extra=ADMINS)
async def release(request: Request, task: TaskName) -> Response:
    form, held = form_of(request), await provide(request, TaskCache).get(task)
    try:
        terms = validate({"reason": text_in(form, "reason")}, Release)
        if await held.read(views.lock_view) is None:
            return redirect(request, task_url(task), "It had ended already.")
        tag = await _as_shown(held, form)
        await provide(request, Steering).release_lock(task, terms.reason, caller_of(request).actor, tag)
    except Problem as problem:
        return await _review(request, task, None, problem)
    return redirect(request, task_url(task), "Released. The learner chooses again.")


def _lock_tag(state: TaskState) -> str:
    lock = state.watch.lock(time.time())
    return "" if lock is None else lock_tag(lock.stored)


async def _as_shown(task: HeldTask, form: QueryParams) -> str | None:
    """A review says nothing of a lock that came after it. Gives the tag for the write to check again."""
    await task.catch_up()
    if form.get("shown", "") != await task.read(_lock_tag):
        raise _changed()
    return form.get("shown") or None


def _changed() -> Problem:
    return Problem(
        409, "changed", "The lock has changed since this was reviewed, so nothing was done. Look again."
    )


def _typed_path(form: QueryParams, known: list[str]) -> list[str]:
    """A misspelt tool has never failed, so its forecast would flatter it."""
    steps = lines_in(form, "steps")
    if steps is None:
        raise invalid("steps", "give them, or choose a path above")
    if unknown := next((step[:200] for step in steps if step not in known), None):
        if "," in unknown or ">" in unknown or "›" in unknown:
            mend = "Put each on a line of its own."
        elif close := difflib.get_close_matches(unknown, known, n=1):
            mend = f"Did you mean “{close[0]}”?"
        else:
            mend = "To use a new one, declare it in Settings first."
        raise invalid("steps", f"unknown tool “{unknown}”. {mend}")
    return steps


def _terms(form: QueryParams, known: list[str]) -> LockRequest:
    path = _typed_path(form, known) if form.get("path") == OTHER else json_in(form, "path")
    if path is None:
        raise invalid("path", "choose a path, or give the steps of another")
    terms = {"path": path, "k": number_in(form, "k"), "reason": text_in(form, "reason")}
    return validate(terms | {"expires_at": expiry_in(form)}, LockRequest)


async def _review(
    request: Request, task: str, wanted: Lock | None, refused: Problem | None = None
) -> Response:
    held = await provide(request, TaskCache).get(task)
    refused = _changed() if refused and refused.kind == "changed" else refused
    # Taken first, so that a change during the review counts as a change after it.
    shown: Json = {"wanted": wanted, "shown": await held.read(_lock_tag)}
    shown["forecast"] = await provide(request, LockReviewer).review(held, wanted)
    return await render_task(request, task, "review.html", refused, **shown)


async def _form(request: Request, task: str, refused: Problem | None = None) -> Response:
    def offered(state: TaskState) -> tuple[list[Path], Letters]:
        listed, lock, declared = (
            views.listed_paths(state, {}),
            views.lock_view(state),
            state.settings.declared,
        )
        allowed = [path for path in listed if declared is None or path in declared]
        linked = request.query_params.get("to")
        first = [path for path in allowed if linked and path_id(path) == linked]
        first += [tuple(lock["path"])] if lock else []
        return list(dict.fromkeys([*first, *allowed[:CHOICES]])), named_paths(state, listed)

    held = await provide(request, TaskCache).get(task)
    paths, named = await held.read(offered)
    choices = await path_rows(request, held, paths, {}, named)
    return await render_task(request, task, "steer.html", refused, choices=list(choices.values()))
