from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field
from starlette.requests import Request

from trodden.alerts.alert import Alert, Kind, Resolution, State
from trodden.alerts.keeper import AlertKeeper
from trodden.api.paging import Page, Paging
from trodden.domain.fields import Json, Name, TaskName
from trodden.domain.lock import Release
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, READERS, SCOPED, caller_of, guarded_router, scope_of

router = guarded_router("alerts")


class AlertFilter(Paging):
    task: TaskName | None = None
    state: State | None = None


class AlertView(BaseModel):
    id: str
    kind: Kind
    task: str
    step: str | None
    path: list[str] | None
    state: State
    since: str
    text: str = Field(description="With the figures that it opened on.")
    incident: str = Field(description="The same for one tool's alerts of one kind, in whichever task.")
    resolved_at: str | None
    resolution: Resolution | None


@router.get("/alerts", response_model=Page[AlertView], openapi_extra=READERS | SCOPED)
async def list_alerts(request: Request, wanted: Annotated[AlertFilter, Query()]) -> Json:
    """The newest first."""
    found = await provide(request, AlertKeeper).page(
        scope_of(request), wanted.limit, wanted.mark(int), wanted.task, wanted.state
    )
    return wanted.of_rows(found, lambda alert: alert.number, Alert.show)


@router.post(
    "/alerts/{id}/dismiss",
    response_model=AlertView,
    openapi_extra=ADMINS | SCOPED | bodies.takes(Release, required=False),
)
async def dismiss_alert(request: Request, id: Name) -> Json:
    """Resolve it, and raise no other until its cause has gone and come back."""
    reason = (await bodies.read(request, Release)).reason
    (alert,) = await provide(request, AlertKeeper).dismiss([id], reason, caller_of(request))
    return alert.show()
