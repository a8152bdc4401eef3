"""Who may call what. Every route says so itself; one that does not is for admins.

A key with `tasks` is let in where the URL names one of its tasks or runs. Any other route is closed to it,
unless the route is marked `SCOPED`.
"""

import unicodedata
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter
from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.responses import Response

from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.roles import Caller
from trodden.domain.scope import TaskScope
from trodden.http.parts import provide
from trodden.runs import store as runs
from trodden.storage.database import Database

# For a route's `openapi_extra`, so that the description and the check cannot differ.
ADMINS: Json = {"x-roles": ["admin"]}
ORCHESTRATORS: Json = {"x-roles": ["admin", "orchestrator"]}
READERS: Json = {"x-roles": ["admin", "orchestrator", "viewer"]}
ANYONE: Json = {"x-roles": ["admin", "orchestrator", "viewer", "anyone"], "security": []}
# The route keeps to `scope_of(request)`. A `task` in its query, or read by `bodies.read`, is checked for it.
SCOPED: Json = {"x-scoped": True}


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope["trodden.caller"]
    return caller


def scope_of(request: Request) -> TaskScope:
    return caller_of(request).scope


def forbidden(role: str, needed: str) -> Problem:
    return Problem(403, "forbidden", f"Authorization: this key's role is {role}; this needs {needed}.")


class GuardedRoute(APIRoute):
    async def admit(self, request: Request) -> None:
        caller, roles = caller_of(request), (self.openapi_extra or {}).get("x-roles", ["admin"])
        if caller.role not in roles:
            raise forbidden(caller.role, " or ".join(roles))
        if not caller.scope.is_everything and "anyone" not in roles:
            await self._check_scope(request, caller.scope)

    async def _check_scope(self, request: Request, scope: TaskScope) -> None:
        named = {key: unicodedata.normalize("NFC", name) for key, name in request.path_params.items()}
        if "task" in named:
            (scope.check_write if request.method == "PUT" else scope.check_read)(named["task"])
        elif "/runs/{id}" in self.path:
            await provide(request, Database).read(runs.check_within, named["id"], scope)
        elif "x-scoped" not in (self.openapi_extra or {}):
            raise scope.refusal("Authorization", "and this is about the whole service")
        for task in request.query_params.getlist("task") if request.scope["query_string"] else ():
            scope.check_read(unicodedata.normalize("NFC", task))

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            await self.admit(request)
            return await handler(request)

        return guarded


def guarded_router(tag: str, prefix: str = "/v1") -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=GuardedRoute,
        generate_unique_id_function=lambda route: route.name,
    )
