"""Signing in with a key, and out."""

import re

from starlette.requests import Request
from starlette.responses import Response

from trodden.access.keys import Keys
from trodden.access.sessions import Sessions
from trodden.dashboard.forms import SIGN_OUT, form_of, text_in
from trodden.dashboard.pages import page_router, redirect, render
from trodden.domain.decision import Signer
from trodden.domain.errors import Problem
from trodden.domain.roles import STRANGER
from trodden.http import sessions
from trodden.http.guard import SIGN_IN
from trodden.http.parts import provide
from trodden.http.roles import ANYONE, READERS, SCOPED, caller_of
from trodden.storage.keys import digest_of

# Browsers read "//host" and "/\host" as another site.
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")

router = page_router()


def _onward(wanted: str | None) -> str:
    return wanted if wanted and _OWN_PAGE.fullmatch(wanted) else "/"


@router.get(SIGN_IN, openapi_extra=ANYONE)
async def sign_in_page(request: Request) -> Response:
    if caller_of(request) != STRANGER:
        return redirect(request, _onward(request.query_params.get("next")))
    return render(request, "sign_in.html")


@router.post(SIGN_IN, openapi_extra=ANYONE)
async def sign_in(request: Request) -> Response:
    form = form_of(request)
    key = text_in(form, "key") or ""
    if await provide(request, Keys).holder_of(digest_of(key)) is None:
        refused = Problem(401, "unauthorized", "key: it is unknown or revoked. Ask an admin for a new one.")
        return render(request, "sign_in.html", refused)
    response, signer = redirect(request, _onward(form.get("next"))), provide(request, Signer)
    cookie = await provide(request, Sessions).begin(key, sessions.cookie_of(signer, request))
    sessions.give(signer, request, response, cookie)
    return response


@router.post(SIGN_OUT, openapi_extra=READERS | SCOPED)
async def sign_out(request: Request) -> Response:
    response, signer = redirect(request, SIGN_IN, "You are signed out."), provide(request, Signer)
    await provide(request, Sessions).end(sessions.cookie_of(signer, request))
    sessions.give(signer, request, response, "")
    return response
