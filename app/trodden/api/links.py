from starlette.requests import Request

from trodden.domain.fields import Json, TaskName
from trodden.http.roles import READERS, guarded_router
from trodden.links import graph
from trodden.links.schemas import LinkGraph, TaskLinks
from trodden.runtime.linked_tasks import review_trust, seek_unheard
from trodden.server.background import Chore
from trodden.server.service import service_of

router = guarded_router("links")
CHORES: list[Chore] = [(review_trust, 0.5), (seek_unheard, 1.0)]


@router.get("/links", response_model=LinkGraph, openapi_extra=READERS)
async def get_graph(request: Request, after: TaskName | None = None) -> Json:
    """Every link between tasks, with its weight. The `links` setting of a task makes them."""
    return await graph.whole_graph(service_of(request), after or "", exact=True)


@router.get("/tasks/{task}/links", response_model=TaskLinks, openapi_extra=READERS)
async def get_task_links(request: Request, task: TaskName) -> Json:
    """Whom the task learns from and how far it trusts them, and who learns from it."""
    service = service_of(request)
    return await graph.task_links(service, await service.shelf.get(task), exact=True)
