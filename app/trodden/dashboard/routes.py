"""Every page, the static files, and the page for an address that is none of them."""

from fastapi import APIRouter
from starlette.responses import Response
from starlette.routing import Match
from starlette.types import Scope

from trodden.dashboard.assets import assets
from trodden.dashboard.pages import PageRoute, page_router
from trodden.dashboard.views import (
    alerts,
    configuring,
    evaluation,
    history,
    keys,
    learning,
    links,
    open_ended,
    overview,
    plans,
    runs,
    settings,
    sign_in,
    steer,
    task,
    tools,
    traces,
    users,
)
from trodden.domain.errors import Problem
from trodden.http.guard import STATIC, wants_page
from trodden.http.roles import ANYONE, READERS, SCOPED

NO_SUCH_PAGE = "There is no page at this address."

files = page_router()


@files.get(STATIC + "{name:path}", openapi_extra=ANYONE)
async def static_file(name: str, v: str = "") -> Response:
    asset = assets().get(name)
    if asset is None:
        raise Problem(404, "not-found", NO_SUCH_PAGE)
    # During a rolling upgrade, another release's page may ask. That answer must not be kept.
    kept = "public, max-age=31536000, immutable" if v == asset.version else "no-cache"
    return Response(asset.content, headers={"Cache-Control": kept}, media_type=asset.media_type)


class BrowsersOnly(PageRoute):
    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches(scope) if scope["type"] == "http" and wants_page(scope) else (Match.NONE, {})


rest = page_router(BrowsersOnly)


@rest.get("/{_:path}", openapi_extra=READERS | SCOPED)
async def no_such_page() -> Response:
    raise Problem(404, "not-found", NO_SUCH_PAGE)


_VIEWS = [
    overview,
    task,
    history,
    open_ended,
    learning,
    steer,
    settings,
    configuring,
    tools,
    alerts,
    keys,
    sign_in,
    plans,
    runs,
    links,
    evaluation,
    traces,
    users,
]
ROUTERS: list[APIRouter] = [*(view.router for view in _VIEWS), files, rest]
