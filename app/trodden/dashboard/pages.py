"""Routes that answer with pages: signing in, forms, errors and headers are dealt with here."""

import logging
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from fastapi import APIRouter
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from trodden.dashboard.forms import SIGN_OUT, form_of, receive_form
from trodden.dashboard.once import act_once
from trodden.dashboard.templating import environment
from trodden.dashboard.visit import Visit, current
from trodden.domain.decision import Signer
from trodden.domain.errors import Problem, from_faults, internal
from trodden.domain.fields import Json
from trodden.domain.roles import STRANGER
from trodden.http import sessions
from trodden.http.guard import SIGN_IN
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, GuardedRoute, caller_of
from trodden.runtime.task_cache import TaskCache
from trodden.state.task_state import TaskState
from trodden.tasks.views import lock_view

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # With "no-referrer", a browser would send its forms with the Origin "null".
    "Referrer-Policy": "same-origin",
}
NOTICE_SECONDS, NOTICE_CHARACTERS = 30, 250
SENT_TWICE = "Done. The form was sent twice, and acted only the first time."
SESSION_ENDED = "Your session had ended, so nothing was changed. Sign in to go back to the form."

logger = logging.getLogger(__name__)


class PageRoute(GuardedRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()
        roles = (ADMINS | (self.openapi_extra or {}))["x-roles"]
        # Only an admin's forms change anything.
        public, acts = "anyone" in roles, roles == ADMINS["x-roles"]

        async def answer(request: Request) -> Response:
            if caller_of(request) == STRANGER and not public:
                return _to_sign_in(request)
            try:
                if request.method not in ("GET", "HEAD"):
                    await receive_form(request)
                if acts and "form_id" in form_of(request):
                    await self.admit(request)
                    return await act_once(request, handler, lambda url: redirect(request, url, SENT_TWICE))
                return await handler(request)
            except Problem as problem:
                return _error_page(request, problem)
            except RequestValidationError as error:
                faults = [{**fault, "loc": fault["loc"][1:]} for fault in error.errors()]
                return _error_page(request, from_faults(faults))
            except (HTTPException, ClientDisconnect):
                raise
            except Exception:
                logger.exception("The page %s failed", self.path)
                return _error_page(request, internal())

        return answer


def page_router(route_class: type[PageRoute] = PageRoute) -> APIRouter:
    """Its routes name their roles in `openapi_extra`, and stay out of the OpenAPI description."""
    return APIRouter(route_class=route_class, include_in_schema=False, default_response_class=HTMLResponse)


def render(request: Request, template: str, refused: Problem | None = None, **values: Any) -> Response:
    """With `refused`, the page shows why and has that status, and its fields keep what was typed."""
    return _render(request, template, refused, refused, values)


async def render_task(
    request: Request,
    task: str,
    template: str,
    refused: Problem | None = None,
    view: Callable[[TaskState], Json] = lambda _: {},
    **values: Any,
) -> Response:
    """The template extends "task_layout.html", and sees the `state` and what `view` makes of it."""
    held = await provide(request, TaskCache).get(task)
    state = held.state
    return await held.run(
        template,
        lambda: render(
            request, template, refused, state=state, lock=lock_view(state), **view(state), **values
        ),
    )


def redirect(request: Request, url: str, notice: str | None = None) -> Response:
    """After a change. The next page shows the notice once."""
    response, signer = RedirectResponse(url, HTTPStatus.SEE_OTHER), provide(request, Signer)
    if notice is not None:
        sealed = sessions.seal(signer, "notice", notice[:NOTICE_CHARACTERS])
        sessions.set_cookie(request, response, sessions.cookie_name(signer, "notice"), sealed, NOTICE_SECONDS)
    return response


def _render(
    request: Request, template: str, refused: Problem | None, failure: Problem | None, values: dict[str, Any]
) -> Response:
    """`refused` is shown beside a form; `failure` gives the response its status."""
    signer = provide(request, Signer)
    cookie = sessions.cookie_name(signer, "notice")
    # A tab that refreshes itself must not use up the notice meant for another.
    sealed = "" if "x-refresh" in request.headers else request.cookies.get(cookie, "")
    notice = sessions.unseal(signer, "notice", sealed) if sealed else None
    before = current.set(Visit(request, refused, notice))
    try:
        html = environment().get_template(template).render(values)
    finally:
        current.reset(before)
    status, headers = (200, {}) if failure is None else (failure.status, failure.headers)
    response = HTMLResponse(html, status, HEADERS | headers)
    if sealed:
        sessions.set_cookie(request, response, cookie, "", 0)
    return response


def _error_page(request: Request, problem: Problem) -> Response:
    values = {"problem": problem, "phrase": HTTPStatus(problem.status).phrase, "back": _form_page(request)}
    return _render(request, "error.html", None, problem, values)


def _form_page(request: Request) -> str | None:
    """The page that a form was sent from. There, the script puts back what was typed."""
    with suppress(ValueError):
        page = urlsplit(request.headers.get("referer", ""))
        if request.method == "POST" and re.match(r"/(?![/\\])", page.path):
            return page.path + (f"?{page.query}" if page.query else "")
    return None


def _to_sign_in(request: Request) -> Response:
    if page := _form_page(request):
        notice = None if request.scope["path"] == SIGN_OUT else SESSION_ENDED
        return redirect(request, f"{SIGN_IN}?{urlencode({'next': page})}", notice)
    query = request.scope["query_string"].decode("latin-1")
    wanted = quote(request.scope["path"]) + (f"?{query}" if query else "")
    returns = request.method == "GET" and wanted != "/"
    return redirect(request, f"{SIGN_IN}?{urlencode({'next': wanted})}" if returns else SIGN_IN)
