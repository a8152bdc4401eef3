"""Making and revoking keys."""

import hmac
import secrets

import orjson
from starlette.requests import Request
from starlette.responses import Response

from trodden.access.keys import KeyRequest, Keys
from trodden.access.sessions import new_cookie
from trodden.dashboard.forms import form_of, lines_in, text_in
from trodden.dashboard.pages import page_router, redirect, render
from trodden.dashboard.paging import sheet_of
from trodden.domain.decision import Signer
from trodden.domain.errors import Problem
from trodden.domain.fields import Name, Schema
from trodden.domain.roles import LOCAL
from trodden.domain.validation import validate
from trodden.http import sessions
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, SCOPED, caller_of, scope_of
from trodden.storage.keys import show_key, spell_key

router = page_router()


class Revocation(Schema):
    revoke: Name


def _cookie(request: Request) -> str:
    """On a server with no key, the browser is given its cookie before the first key makes that a session.

    A double click drops the first answer, so a cookie that came only with it would be lost.
    """
    cookie = sessions.cookie_of(provide(request, Signer), request)
    return new_cookie() if not cookie and caller_of(request) == LOCAL else cookie


def _with_cookie(request: Request, response: Response, cookie: str) -> Response:
    if caller_of(request) == LOCAL:
        sessions.give(provide(request, Signer), request, response, cookie)
    return response


async def _page(request: Request, refused: Problem | None = None) -> Response:
    try:
        rows = await provide(request, Keys).all(scope_of(request))
    except Problem as problem:
        rows, refused = [], refused or problem
    rows.sort(key=lambda row: (row.revoked_at is not None, -row.created_at))
    sheet, cookie = sheet_of(request, rows).shown_as(show_key), _cookie(request)
    token = sessions.form_token(provide(request, Signer), cookie)
    page = render(request, "keys.html", refused, sheet=sheet, token=token, once=secrets.token_hex(32))
    return _with_cookie(request, page, cookie)


@router.get("/keys", openapi_extra=ADMINS | SCOPED)
async def keys_page(request: Request) -> Response:
    return await _page(request)


@router.post("/keys", openapi_extra=ADMINS | SCOPED)
async def make_or_revoke(request: Request) -> Response:
    keys, form, caller = provide(request, Keys), form_of(request), caller_of(request)
    try:
        if "revoke" in form:
            key_id = validate({"revoke": form["revoke"]}, Revocation).revoke
            await keys.revoke(key_id, caller, keep_an_admin=True)
            return redirect(request, "/keys", "The key is revoked, and its sessions have ended.")
        fields = {"role": form.get("role"), "name": text_in(form, "name"), "tasks": lines_in(form, "tasks")}
        wanted, cookie = validate(fields, KeyRequest), _cookie(request)
        # The key follows from the form and the cookie, so a form that is sent twice makes one, and shows it.
        seed = orjson.dumps([form.get("once") or secrets.token_hex(32), fields])
        key = spell_key(hmac.digest(cookie.encode(errors="replace"), seed, "sha256"))
        made = await keys.create(wanted, caller, key, cookie if caller == LOCAL else None)
    except Problem as problem:
        return await _page(request, problem)
    return _with_cookie(request, render(request, "new_key.html", made=made), cookie)
