"""Making and revoking keys."""

from starlette.requests import Request
from starlette.responses import Response

from trodden.access.keys import KeyRequest, Keys
from trodden.dashboard.forms import form_of, text_in
from trodden.dashboard.pages import page_router, redirect, render
from trodden.dashboard.paging import sheet_of
from trodden.domain.decision import Signer
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Name, Schema
from trodden.domain.roles import LOCAL
from trodden.domain.validation import validate
from trodden.http import sessions
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, caller_of

router = page_router()


class Revocation(Schema):
    revoke: Name


async def _page(request: Request, refused: Problem | None = None) -> Response:
    try:
        rows = list(await provide(request, Keys).all())
    except Problem as problem:
        rows, refused = [], refused or problem
    rows.sort(key=lambda row: (row.revoked_at is not None, -row.created_at))
    return render(request, "keys.html", refused, sheet=sheet_of(request, rows))


@router.get("/keys", openapi_extra=ADMINS)
async def keys_page(request: Request) -> Response:
    return await _page(request)


@router.post("/keys", openapi_extra=ADMINS)
async def make_or_revoke(request: Request) -> Response:
    keys, form, caller = provide(request, Keys), form_of(request), caller_of(request)
    try:
        if "revoke" in form:
            key_id = validate({"revoke": form["revoke"]}, Revocation).revoke
            await keys.revoke(key_id, caller.actor, keep_an_admin=True)
            return redirect(request, "/keys", "The key is revoked, and its sessions have ended.")
        wanted = validate({"role": form.get("role"), "name": text_in(form, "name")}, KeyRequest)
        if caller == LOCAL and wanted.role != "admin":
            raise invalid("role", "the first key must be an admin's, or nobody could manage the server")
        made = await keys.create(wanted, caller.actor)
    except Problem as problem:
        return await _page(request, problem)
    response = render(request, "new_key.html", made=made)
    if caller == LOCAL:
        # The server has just closed to callers without a key.
        sessions.begin(provide(request, Signer), request, response, made["key"])
    return response
