"""Making and revoking keys."""

from sqlalchemy import Connection
from starlette.requests import Request
from starlette.responses import Response

from trodden.api.keys import KeyRequest
from trodden.dashboard.forms import form_of, text_in
from trodden.dashboard.pages import page_router, redirect, render
from trodden.dashboard.paging import sheet_of
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Name, Schema
from trodden.domain.validation import validate
from trodden.http import sessions
from trodden.http.roles import ADMINS, LOCAL, caller_of
from trodden.server.service import service_of
from trodden.storage import keys

router = page_router()


class Revocation(Schema):
    revoke: Name


async def _page(request: Request, refused: Problem | None = None) -> Response:
    try:
        rows = list(await service_of(request).database.read(keys.all_keys))
    except Problem as problem:
        rows, refused = [], refused or problem
    rows.sort(key=lambda row: (row.revoked_at is not None, -row.created_at))
    return render(request, "keys.html", refused, sheet=sheet_of(request, rows))


@router.get("/keys", openapi_extra=ADMINS)
async def keys_page(request: Request) -> Response:
    return await _page(request)


@router.post("/keys", openapi_extra=ADMINS)
async def make_or_revoke(request: Request) -> Response:
    service, form, caller = service_of(request), form_of(request), caller_of(request)
    try:
        if "revoke" in form:
            key_id = validate({"revoke": form["revoke"]}, Revocation).revoke
            await service.database.write(_revoke, key_id, caller.actor)
            await service.common_changed()
            return redirect(request, "/keys", "The key is revoked, and its sessions have ended.")
        wanted = validate({"role": form.get("role"), "name": text_in(form, "name")}, KeyRequest)
        if caller == LOCAL and wanted.role != "admin":
            raise invalid("role", "the first key must be an admin's, or nobody could manage the server")
        made = await service.database.write(keys.create_key, wanted.role, wanted.name, caller.actor)
    except Problem as problem:
        return await _page(request, problem)
    await service.common_changed()
    response = render(request, "new_key.html", made=made)
    if caller == LOCAL:
        # The server has just closed to callers without a key.
        sessions.begin(service.signer, request, response, made["key"])
    return response


def _revoke(connection: Connection, key_id: str, actor: str) -> None:
    keys.revoke_key(connection, key_id, actor)
    if not any(row.role == "admin" and row.revoked_at is None for row in keys.all_keys(connection)):
        raise Problem(409, "last-admin", "This is the last admin key. Make another before you revoke it.")
