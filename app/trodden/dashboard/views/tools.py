"""Every tool across all tasks, and blocking one."""

import time
from collections import Counter
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response

from trodden.alerts.keeper import AlertKeeper
from trodden.dashboard.forms import expiry_in, form_of, text_in
from trodden.dashboard.pages import page_router, redirect, render
from trodden.dashboard.paging import sheet_of
from trodden.domain.errors import Problem
from trodden.domain.fields import Name
from trodden.domain.lock import BlockRequest
from trodden.domain.validation import validate
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, READERS, caller_of
from trodden.runtime.global_state import GlobalState
from trodden.steering.steering import Steering
from trodden.storage import blocks
from trodden.storage.database import Database
from trodden.tasks.overview import Overview

router = page_router()


class BlockForm(BlockRequest):
    step: Name


async def _page(request: Request, refused: Problem | None = None) -> Response:
    shared, tools = provide(request, GlobalState), []
    if not provide(request, Database).away:
        with suppress(Problem):
            tools = await provide(request, Overview).steps(shared.blocked_steps)
    wanted = request.query_params.get("q", "").strip().casefold()
    sheet = sheet_of(request, [tool for tool in tools if wanted in tool["step"].casefold()])
    in_force = [blocks.show_block(row) for row in shared.blocks.in_force(time.time())]
    alerts = await provide(request, AlertKeeper).open()
    failing = Counter(alert.finding.step for alert in alerts if alert.finding.kind == "failing_step")
    return render(request, "tools.html", refused, sheet=sheet, blocks=in_force, failing=failing)


@router.get("/tools", openapi_extra=READERS)
async def tools_page(request: Request) -> Response:
    return await _page(request)


@router.post("/tools", openapi_extra=ADMINS)
async def block_or_lift(request: Request) -> Response:
    steering, form, actor = provide(request, Steering), form_of(request), caller_of(request).actor
    lifting = "lift" in form
    try:
        fields = {"step": form.get("lift" if lifting else "step", ""), "reason": text_in(form, "reason")}
        terms = validate(fields | {"expires_at": expiry_in(form)}, BlockForm)
        if lifting:
            await steering.lift_block(terms.step, terms.reason, actor)
        else:
            await steering.block(terms.step, terms, actor)
    except Problem as problem:
        return await _page(request, problem)
    return redirect(
        request, "/tools", f"{terms.step} is {'back in use' if lifting else 'blocked in every task'}."
    )
