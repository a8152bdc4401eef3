from typing import Literal

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from trodden.alerts.keeper import AlertKeeper
from trodden.domain.errors import unavailable
from trodden.domain.fields import Json
from trodden.http.parts import provide
from trodden.http.roles import ANYONE, READERS, guarded_router
from trodden.runtime.metrics import Metrics
from trodden.runtime.notifications import Notifications
from trodden.storage.database import Database

router = guarded_router("operations", prefix="")


class Readiness(BaseModel):
    status: Literal["ready", "degraded"]
    redis: Literal["connected", "away", "not configured"]


@router.get("/healthz", openapi_extra=ANYONE)
async def health() -> dict[str, str]:
    """The process lives."""
    return {"status": "alive"}


@router.get("/readyz", response_model=Readiness, openapi_extra=ANYONE)
async def readiness(request: Request) -> Json:
    """503 while the database is away. Without its Redis, a worker is degraded but serves."""
    if provide(request, Database).away:
        raise unavailable("The database is not answering.")
    connected = provide(request, Notifications).connected
    redis = "not configured" if connected is None else "connected" if connected else "away"
    return {"status": "degraded" if connected is False else "ready", "redis": redis}


@router.get("/metrics", response_class=PlainTextResponse, openapi_extra=READERS)
async def metrics(request: Request) -> Response:
    """Prometheus metrics, summed over this server's workers, in the format that `Accept` asks for."""
    open_alerts = await provide(request, AlertKeeper).open_counts()
    text, media_type = provide(request, Metrics).render(request.headers.get("accept", ""), open_alerts)
    return Response(text, headers={"Vary": "Accept"}, media_type=media_type)
