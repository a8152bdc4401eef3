from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from trodden.api.outcomes import receive_outcomes
from trodden.domain.fields import TaskName
from trodden.domain.outcome import OutcomeRecord, Receipt
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.roles import ORCHESTRATORS, READERS, SCOPED, guarded_router, scope_of
from trodden.imports.export import Exporter

router = guarded_router("import and export")


class JsonLinesResponse(StreamingResponse):
    media_type = bodies.JSON_LINES


@router.post(
    "/import",
    response_model=Receipt,
    openapi_extra=ORCHESTRATORS | SCOPED | bodies.takes(OutcomeRecord, or_array=True),
)
async def import_outcomes(request: Request) -> Response:
    """Like POST /v1/outcomes, for history: records may carry a `probability`, and cause no auto-lock."""
    return await receive_outcomes(request, OutcomeRecord, imported=True)


@router.get("/export", response_class=JsonLinesResponse, openapi_extra=READERS | SCOPED)
async def export(request: Request, task: TaskName | None = None) -> Response:
    """JSON Lines: each task's outcomes, then its settings and lock; without `task`, also the blocks."""
    return JsonLinesResponse(await provide(request, Exporter).lines(scope_of(request), task))
