"""All settings and blocks as one file, which is reviewed before it is applied."""

import hashlib

from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.forms import form_of, text_in
from trodden.dashboard.pages import page_router, redirect, render
from trodden.domain.errors import Problem
from trodden.domain.lock import Release
from trodden.domain.validation import validate
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, READERS, SCOPED, caller_of, scope_of
from trodden.tasks.configuring import Configurer

router = page_router()


@router.get("/config", openapi_extra=READERS | SCOPED)
async def config_page(request: Request) -> Response:
    return render(request, "config.html", text=await provide(request, Configurer).export(scope_of(request)))


@router.get("/config/export", openapi_extra=READERS | SCOPED)
async def download_config(request: Request) -> Response:
    text = await provide(request, Configurer).export(scope_of(request))
    download = {"Content-Disposition": 'attachment; filename="trodden.yaml"'}
    return Response(text, headers=download, media_type="application/yaml")


@router.post("/config", openapi_extra=ADMINS | SCOPED)
async def review_or_apply(request: Request) -> Response:
    configurer, form, caller = provide(request, Configurer), form_of(request), caller_of(request)
    content = form.get("file", "").encode()
    try:
        reason = validate({"reason": text_in(form, "reason")}, Release).reason
        difference = (await configurer.apply(content, caller, True, reason))["difference"]
        if not difference:
            return render(request, "config.html", text="", matches=True)
        # What is applied is what was shown, even if the text or the service has changed since.
        reviewed = hashlib.sha256(difference.encode()).hexdigest()
        if form.get("reviewed") != reviewed:
            return render(request, "config.html", text="", difference=difference, reviewed=reviewed)
        await configurer.apply(content, caller, False, reason)
    except Problem as problem:
        return render(request, "config.html", problem, text="")
    return redirect(request, "/config", "Applied.")
