"""What every template and macro may ask about the request that it is drawn for."""

import secrets
from contextvars import ContextVar
from itertools import groupby
from urllib.parse import quote, urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request

from trodden.dashboard.faults import Faults
from trodden.dashboard.forms import form_of
from trodden.dashboard.navigation import MENUS
from trodden.domain.decision import Signer
from trodden.domain.errors import Problem
from trodden.domain.fields import check_task_name
from trodden.domain.roles import LOCAL, STRANGER
from trodden.http import sessions
from trodden.http.parts import provide
from trodden.http.roles import caller_of
from trodden.runtime.global_state import GlobalState
from trodden.storage.database import Database


def task_url(task: str, tab: str = "") -> str:
    return f"/tasks/{quote(task, safe='')}" + (f"/{tab}" if tab else "")


class Visit:
    def __init__(self, request: Request, refused: Problem | None, notice: str | None) -> None:
        self.request, self.refused, self.notice = request, refused, notice
        self.caller, self.database_away = caller_of(request), provide(request, Database).away
        self.admin, self.stranger = self.caller.role == "admin", self.caller == STRANGER
        self.keyless = self.caller == LOCAL
        self.blocks = provide(request, GlobalState).blocks
        signer = provide(request, Signer)
        self.token = sessions.form_token(signer, sessions.cookie_of(signer, request))
        # Not `request.url.path`, which takes a name's "?" or "#" for the path's end.
        self.path = quote(request.scope["path"])
        self.faults, self.form_id = Faults(refused), secrets.token_hex(12)
        self.posted = request.method == "POST"
        self.sent: QueryParams = form_of(request) if self.posted else request.query_params

    def blocked(self, task: str | None = None) -> frozenset[str]:
        """The steps blocked in a task; by default, in the page's own."""
        return self.blocks.steps_in(task or check_task_name(self.request.path_params["task"]))

    def typed(self, name: str, default: object = "") -> str:
        """A field's text: what the visitor sent, so that a refused form keeps it."""
        return self.sent.get(name, "" if default is None else str(default))

    def url(self, **changes: object) -> str:
        """This page with other query parameters. None removes one."""
        query = {**self.request.query_params, **changes}
        kept = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        return f"{self.path}?{kept}" if kept else self.path

    def links(self, kind: str, task: str = "") -> list[tuple[str, str, bool]]:
        """Each link of a kind: its label, its address, and whether the visitor is there."""
        shown = [
            (link.label, link.url.replace("{task}", quote(task, safe="")))
            for link in MENUS[kind]
            if self.admin or not link.admins_only
        ]
        within = [url for _, url in shown if f"{self.path}/".startswith(f"{url.rstrip('/')}/")]
        here = max(within, key=len, default=None)
        return [(label, url, url == here) for label, url in shown]

    def tabs(self, task: str) -> dict[str, list[tuple[str, str, bool]]]:
        """The links of a task's pages, under the tab of each."""
        names = {item.label: item.tab or item.label for item in MENUS["task_tabs"]}
        links = self.links("task_tabs", task)
        return {tab: list(own) for tab, own in groupby(links, lambda link: names[link[0]])}


# Macros are compiled once for all requests, so they reach the visit through this.
current: ContextVar[Visit] = ContextVar("visit")
