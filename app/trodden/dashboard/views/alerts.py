"""Open alerts as incidents, those that have ended, and dismissing."""

from starlette.requests import Request
from starlette.responses import Response

from trodden.alerts.keeper import MAX_SHOWN, AlertKeeper
from trodden.dashboard.forms import form_of, text_in
from trodden.dashboard.pages import page_router, redirect, render
from trodden.dashboard.views.history import ROWS, Before
from trodden.dashboard.visit import task_url
from trodden.domain.fields import Name, TaskName
from trodden.domain.lock import Release
from trodden.domain.validation import validate
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, READERS, SCOPED, caller_of, scope_of

router = page_router()


class Dismissal(Release):
    incident: Name
    # Without it, the incident is dismissed in every task.
    task: TaskName | None = None


@router.get("/alerts", openapi_extra=READERS | SCOPED)
async def alerts_page(request: Request, before: Before = None) -> Response:
    keeper = provide(request, AlertKeeper)
    ended = await keeper.page(scope_of(request), ROWS, before, None, "resolved")
    older = ended[-1].number if ended.more else None
    return render(
        request, "alerts.html", alerts=await keeper.open(scope_of(request)), ended=ended, older=older
    )


@router.post("/alerts", openapi_extra=ADMINS | SCOPED)
async def dismiss(request: Request) -> Response:
    keeper, form = provide(request, AlertKeeper), form_of(request)
    terms = validate({name: text_in(form, name) for name in Dismissal.model_fields}, Dismissal)
    if terms.task is not None:
        scope_of(request).check_read(terms.task)
    alerts = await keeper.page(scope_of(request), MAX_SHOWN, None, terms.task, "open")
    if ids := [alert.id for alert in alerts if alert.incident == terms.incident]:
        await keeper.dismiss(ids, terms.reason, caller_of(request))
    notice = "Dismissed, until its cause has gone and come back." if ids else "That alert had ended already."
    return redirect(request, task_url(terms.task) if terms.task else "/alerts", notice)
