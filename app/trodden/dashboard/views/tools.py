"""Every tool across all tasks, and blocking one."""

import time
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response

from trodden.api.steering import BlockRequest
from trodden.dashboard.forms import expiry_in, form_of, text_in
from trodden.dashboard.pages import page_router, redirect, render
from trodden.dashboard.paging import sheet_of
from trodden.domain.errors import Problem
from trodden.domain.fields import Name
from trodden.domain.times import seconds_of
from trodden.domain.validation import validate
from trodden.http.roles import ADMINS, READERS, caller_of
from trodden.server.service import service_of
from trodden.steering import blocks
from trodden.tasks.overview import steps_across_tasks

router = page_router()


class BlockForm(BlockRequest):
    step: Name


async def _page(request: Request, refused: Problem | None = None) -> Response:
    service, now = service_of(request), time.time()
    standing, tools = service.common.blocks, []
    if not service.database_away:
        with suppress(Problem):
            tools = await steps_across_tasks(service, standing.steps(now))
    wanted = request.query_params.get("q", "").strip().casefold()
    sheet = sheet_of(request, [tool for tool in tools if wanted in tool["step"].casefold()])
    in_force = [blocks.show_block(row) for row in standing.in_force(now)]
    return render(request, "tools.html", refused, sheet=sheet, blocks=in_force)


@router.get("/tools", openapi_extra=READERS)
async def tools_page(request: Request) -> Response:
    return await _page(request)


@router.post("/tools", openapi_extra=ADMINS)
async def block_or_lift(request: Request) -> Response:
    service, form, actor = service_of(request), form_of(request), caller_of(request).actor
    lifting = "lift" in form
    try:
        fields = {"step": form.get("lift" if lifting else "step", ""), "reason": text_in(form, "reason")}
        terms = validate(fields | {"expires_at": expiry_in(form)}, BlockForm)
        if lifting:
            await service.database.write(blocks.lift_block, terms.step, terms.reason, actor)
        else:
            until = None if terms.expires_at is None else seconds_of(terms.expires_at)
            await service.database.write(blocks.put_block, terms.step, until, terms.reason, actor)
    except Problem as problem:
        return await _page(request, problem)
    await service.common_changed()
    return redirect(
        request, "/tools", f"{terms.step} is {'back in use' if lifting else 'blocked in every task'}."
    )
