"""Every tool across all tasks, and blocking one."""

from collections import Counter
from contextlib import suppress
from functools import partial

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from trodden.alerts.keeper import AlertKeeper
from trodden.dashboard.block_review import review_block
from trodden.dashboard.forms import expiry_in, fingerprint, form_of, lines_in, text_in
from trodden.dashboard.pages import page_router, redirect, render
from trodden.dashboard.paging import sheet_of
from trodden.domain.errors import Problem
from trodden.domain.fields import Json, Name
from trodden.domain.lock import BlockRequest
from trodden.domain.scope import TaskScope
from trodden.domain.validation import validate
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, READERS, SCOPED, caller_of, scope_of
from trodden.runtime.global_state import GlobalState
from trodden.runtime.task_cache import TaskCache
from trodden.steering.steering import Steering
from trodden.storage.database import Database
from trodden.tasks.overview import Overview

router = page_router()


class BlockForm(BlockRequest):
    step: Name


async def _page(request: Request, refused: Problem | None = None, warning: Json | None = None) -> Response:
    blocks, scope, tools = provide(request, GlobalState).blocks, scope_of(request), []
    if not provide(request, Database).away:
        with suppress(Problem):
            tools = await provide(request, Overview).steps(scope, blocks.steps_seen_by(scope))
    wanted = request.query_params.get("q", "").strip().casefold()
    sheet = sheet_of(request, [tool for tool in tools if wanted in tool["step"].casefold()])
    alerts = await provide(request, AlertKeeper).open(scope)
    failing = Counter(alert.finding.step for alert in alerts if alert.finding.kind == "failing_step")
    return render(
        request,
        "tools.html",
        refused,
        sheet=sheet,
        blocks=blocks.seen_by(scope),
        failing=failing,
        warning=warning,
    )


@router.get("/tools", openapi_extra=READERS | SCOPED)
async def tools_page(request: Request) -> Response:
    return await _page(request)


@router.post("/tools", openapi_extra=ADMINS | SCOPED)
async def block_or_lift(request: Request) -> Response:
    try:
        return await (_lift if "lift" in form_of(request) else _block)(request)
    except Problem as problem:
        return await _page(request, problem)


def _terms(form: QueryParams, step: str, tasks_field: str) -> BlockForm:
    fields = {"step": step, "tasks": lines_in(form, tasks_field), "reason": text_in(form, "reason")}
    return validate(fields | {"expires_at": expiry_in(form)}, BlockForm)


async def _block(request: Request) -> Response:
    form, caller = form_of(request), caller_of(request)
    terms = _terms(form, form.get("step", ""), "tasks")
    scope = TaskScope.of(terms.tasks) if terms.tasks else caller.scope
    caller.scope.check_grant(scope)
    blocks = provide(request, GlobalState).blocks
    look_at = partial(review_block, provide(request, Overview), provide(request, TaskCache), blocks)
    step, review = terms.step, await look_at(terms.step, scope)
    # Spaces round a name are a slip, unless a task's tool really has them.
    if not review.is_used and step != step.strip():
        step, review = step.strip(), await look_at(step.strip(), scope)
    reviewed = fingerprint([step, terms.tasks, *review])
    if (review.stranded or not review.is_used) and form.get("reviewed") != reviewed:
        return await _page(request, warning=review._asdict() | {"step": step, "reviewed": reviewed})
    await provide(request, Steering).block(step, terms, caller)
    return redirect(request, "/tools", f"{step} is blocked in {scope}.")


async def _lift(request: Request) -> Response:
    form, caller = form_of(request), caller_of(request)
    terms = _terms(form, form["lift"], "lifted")
    await provide(request, Steering).lift_block(terms.step, terms.tasks, terms.reason, caller)
    remains = terms.step in provide(request, GlobalState).blocks.steps_seen_by(caller.scope)
    state = "freed of that block, but has another" if remains else "back in use"
    return redirect(request, "/tools", f"{terms.step} is {state}.")
