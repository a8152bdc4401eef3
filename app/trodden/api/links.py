from starlette.requests import Request

from trodden.api.link_schemas import LinkGraph, TaskLinks
from trodden.domain.fields import Json, TaskName
from trodden.http.parts import provide
from trodden.http.roles import READERS, SCOPED, guarded_router, scope_of
from trodden.links.graph import LinkGraphs
from trodden.runtime.task_cache import TaskCache

router = guarded_router("links")


@router.get("/links", response_model=LinkGraph, openapi_extra=READERS | SCOPED)
async def get_graph(request: Request, after: TaskName | None = None) -> Json:
    """Every link between tasks, with its weight. The `links` setting of a task makes them."""
    return await provide(request, LinkGraphs).whole_graph(scope_of(request), after or "", exact=True)


@router.get("/tasks/{task}/links", response_model=TaskLinks, openapi_extra=READERS)
async def get_task_links(request: Request, task: TaskName) -> Json:
    """Whom the task learns from and how far it trusts them, and who learns from it."""
    return await provide(request, LinkGraphs).task_links(
        await provide(request, TaskCache).get(task), scope_of(request), exact=True
    )
