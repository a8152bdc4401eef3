"""Every tool across all tasks, and blocking one."""

from collections import Counter
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response

from trodden.alerts.keeper import AlertKeeper
from trodden.dashboard.forms import expiry_in, form_of, lines_in, text_in
from trodden.dashboard.pages import page_router, redirect, render
from trodden.dashboard.paging import sheet_of
from trodden.domain.errors import Problem
from trodden.domain.fields import Name
from trodden.domain.lock import BlockRequest
from trodden.domain.scope import TaskScope
from trodden.domain.validation import validate
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, READERS, SCOPED, caller_of, scope_of
from trodden.runtime.global_state import GlobalState
from trodden.steering.steering import Steering
from trodden.storage.database import Database
from trodden.tasks.overview import Overview

router = page_router()


class BlockForm(BlockRequest):
    step: Name


async def _page(request: Request, refused: Problem | None = None) -> Response:
    blocks, scope, tools = provide(request, GlobalState).blocks, scope_of(request), []
    if not provide(request, Database).away:
        with suppress(Problem):
            tools = await provide(request, Overview).steps(scope, blocks.steps_seen_by(scope))
    wanted = request.query_params.get("q", "").strip().casefold()
    sheet = sheet_of(request, [tool for tool in tools if wanted in tool["step"].casefold()])
    alerts = await provide(request, AlertKeeper).open(scope)
    failing = Counter(alert.finding.step for alert in alerts if alert.finding.kind == "failing_step")
    return render(request, "tools.html", refused, sheet=sheet, blocks=blocks.seen_by(scope), failing=failing)


@router.get("/tools", openapi_extra=READERS | SCOPED)
async def tools_page(request: Request) -> Response:
    return await _page(request)


@router.post("/tools", openapi_extra=ADMINS | SCOPED)
async def block_or_lift(request: Request) -> Response:
    steering, form, caller = provide(request, Steering), form_of(request), caller_of(request)
    lifting = "lift" in form
    try:
        fields = {"step": form.get("lift" if lifting else "step", ""), "reason": text_in(form, "reason")}
        terms = validate(
            fields
            | {"tasks": lines_in(form, "lifted" if lifting else "tasks"), "expires_at": expiry_in(form)},
            BlockForm,
        )
        if lifting:
            await steering.lift_block(terms.step, terms.tasks, terms.reason, caller)
        else:
            await steering.block(terms.step, terms, caller)
    except Problem as problem:
        return await _page(request, problem)
    if not lifting:
        state = f"blocked in {TaskScope.of(terms.tasks) if terms.tasks else caller.scope}"
    elif terms.step in provide(request, GlobalState).blocks.steps_seen_by(caller.scope):
        state = "freed of that block, but has another"
    else:
        state = "back in use"
    return redirect(request, "/tools", f"{terms.step} is {state}.")
