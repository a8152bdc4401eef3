"""The graph's page, and a task's card of links."""

from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.charts.links import draw
from trodden.dashboard.pages import page_router, render
from trodden.domain.errors import Problem
from trodden.domain.fields import Json, TaskName
from trodden.http.parts import provide
from trodden.http.roles import READERS, SCOPED, scope_of
from trodden.links.graph import LinkGraphs
from trodden.runtime.held_task import HeldTask

router = page_router()


@router.get("/links", openapi_extra=READERS | SCOPED)
async def links_page(request: Request, after: TaskName | None = None) -> Response:
    graph = await provide(request, LinkGraphs).whole_graph(scope_of(request), after or "", exact=False)
    return render(request, "links/page.html", graph=graph, drawing=draw(graph["links"]))


async def panel(request: Request, task: HeldTask) -> Json | None:
    try:
        shown = await provide(request, LinkGraphs).task_links(task, scope_of(request), exact=False)
    except Problem:
        # While the database is away, a task that has no links needs no card to say so.
        if task.state.settings.links:
            raise
        return None
    return shown | {"drawing": draw(shown["around"])} if shown["links"] or shown["listeners"] else None
