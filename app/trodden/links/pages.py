"""The graph's page, and a task's card of links."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from trodden.access.roles import READERS
from trodden.dashboard.feature import Feature, Link, Panel
from trodden.dashboard.pages import page_router, render
from trodden.kit.problems import Problem
from trodden.kit.schema import Json, TaskName
from trodden.links.drawing import draw
from trodden.links.graph import task_links, whole_graph
from trodden.memory.task_memory import TaskMemory
from trodden.service import service_of

router = page_router()


@router.get("/links", openapi_extra=READERS)
async def links_page(request: Request, after: TaskName | None = None) -> Response:
    graph = await whole_graph(service_of(request), after or "", exact=False)
    return render(request, "links/page.html", graph=graph, drawing=draw(graph["links"]))


async def _panel(request: Request, memory: TaskMemory) -> Json | None:
    try:
        shown = await task_links(service_of(request), memory, exact=False)
    except Problem:
        # While the database is away, a task that has no links needs no card to say so.
        if memory.settings.links:
            raise
        return None
    return shown | {"drawing": draw(shown["around"])} if shown["links"] or shown["listeners"] else None


FEATURE = Feature(
    "links",
    Path(__file__).parent,
    routers=[router],
    navigation=[Link("Links", "/links", 30)],
    task_panels=[Panel("Linked tasks", "links/panel.html", _panel)],
)
