"""Who may call what. Every route says so itself; one that does not is for admins."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter
from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.responses import Response

from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.roles import Caller

# For a route's `openapi_extra`, so that the description and the check cannot differ.
ADMINS: Json = {"x-roles": ["admin"]}
ORCHESTRATORS: Json = {"x-roles": ["admin", "orchestrator"]}
READERS: Json = {"x-roles": ["admin", "orchestrator", "viewer"]}
ANYONE: Json = {"x-roles": ["admin", "orchestrator", "viewer", "anyone"], "security": []}


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope["trodden.caller"]
    return caller


def forbidden(role: str, needed: str) -> Problem:
    return Problem(403, "forbidden", f"Authorization: this key's role is {role}; this needs {needed}.")


class GuardedRoute(APIRoute):
    def check_role(self, request: Request) -> None:
        role, roles = caller_of(request).role, (self.openapi_extra or {}).get("x-roles", ["admin"])
        if role not in roles:
            raise forbidden(role, " or ".join(roles))

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            self.check_role(request)
            return await handler(request)

        return guarded


def guarded_router(tag: str, prefix: str = "/v1") -> APIRouter:
    return APIRouter(
        prefix=prefix,
        tags=[tag],
        route_class=GuardedRoute,
        generate_unique_id_function=lambda route: route.name,
    )
