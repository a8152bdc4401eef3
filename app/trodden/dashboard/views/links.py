"""The graph's page, and a task's card of links."""

from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.charts.links import draw
from trodden.dashboard.forms import form_of
from trodden.dashboard.pages import page_router, redirect, render
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json, Schema, TaskName
from trodden.domain.validation import validate
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, READERS, SCOPED, caller_of, scope_of
from trodden.links.graph import LinkGraphs
from trodden.runtime.held_task import HeldTask
from trodden.runtime.task_cache import TaskCache
from trodden.storage.database import Database
from trodden.storage.scopes import tasks_in
from trodden.tasks.changes import TaskEditor

NAMES_OFFERED = 200

router = page_router()


class Link(Schema):
    task: TaskName
    learns_from: TaskName


@router.get("/links", openapi_extra=READERS | SCOPED)
async def links_page(request: Request, after: TaskName | None = None) -> Response:
    return await _page(request, after or "")


async def _page(request: Request, after: str, refused: Problem | None = None) -> Response:
    graph = await provide(request, LinkGraphs).whole_graph(scope_of(request), after, exact=False)
    rows = await provide(request, Database).read(tasks_in, scope_of(request), "", NAMES_OFFERED)
    shown = {"graph": graph, "drawing": draw(graph["links"]), "names": [row.name for row in rows]}
    return render(request, "links/page.html", refused, **shown)


@router.post("/links", openapi_extra=ADMINS | SCOPED)
async def link_or_unlink(request: Request) -> Response:
    form = form_of(request)
    linked = form.get("intent") != "unlink"
    try:
        link = validate({name: form.get(name) for name in Link.model_fields}, Link)
        scope_of(request).check_write(link.task)
        if linked:
            await _check(request, link)
        await provide(request, TaskEditor).set_link(link.task, link.learns_from, linked, caller_of(request))
    except Problem as problem:
        return await _page(request, "", problem)
    learns = "now learns" if linked else "no longer learns"
    return redirect(request, "/links", f"{link.task} {learns} from {link.learns_from}.")


async def _check(request: Request, link: Link) -> None:
    """The editor would refuse these too, but in the words of the setting."""
    for field, name in link:
        if name not in scope_of(request) or await provide(request, TaskCache).find(name) is None:
            raise invalid(field, f"there is no task named {name!r}.")
    if link.task == link.learns_from:
        raise invalid("learns_from", "a task cannot learn from itself.")


async def panel(request: Request, task: HeldTask) -> Json | None:
    try:
        shown = await provide(request, LinkGraphs).task_links(task, scope_of(request), exact=False)
    except Problem:
        # While the database is away, a task that has no links needs no card to say so.
        if task.state.settings.links:
            raise
        return None
    return shown | {"drawing": draw(shown["around"])} if shown["links"] or shown["listeners"] else None
