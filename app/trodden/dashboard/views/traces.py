"""The services that send spans, and what became of them."""

from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.pages import page_router, render
from trodden.dashboard.paging import sheet_of
from trodden.http.parts import provide
from trodden.http.roles import READERS, SCOPED, scope_of
from trodden.imports.traces.sources import trace_sources
from trodden.storage.database import Database

router = page_router()


@router.get("/traces", openapi_extra=READERS | SCOPED)
async def traces_page(request: Request) -> Response:
    sources = await trace_sources(provide(request, Database), scope_of(request))
    return render(request, "traces.html", sheet=sheet_of(request, sources, 10))
