"""A short way to the busiest routes. FastAPI's layers cost them as much as a recommendation does."""

from collections.abc import Callable, Collection
from typing import Any

from fastapi import FastAPI
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from trodden.domain.errors import Problem
from trodden.http.errors import answer_error
from trodden.http.roles import GuardedRoute


class Express:
    """For endpoints that take only the request and return a response. Their roles and errors are the same."""

    def __init__(self, api: FastAPI, endpoints: Collection[Callable[..., Any]]) -> None:
        self.api = api
        self._routes = {
            (method, route.path): route
            for route in api.routes
            if isinstance(route, GuardedRoute) and route.endpoint in endpoints
            for method in route.methods or ()
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self._routes.get((scope.get("method", ""), scope.get("path", "")))
        # A body of unstated length needs FastAPI's limit on it.
        if route is None or b"transfer-encoding" in dict(scope["headers"]):
            return await self.api(scope, receive, send)
        scope["route"] = route
        request = Request(scope, receive)
        try:
            await route.admit(request)
            response = await route.endpoint(request)
        except Exception as error:
            await (await answer_error(request, error))(scope, receive, send)
            if not isinstance(error, Problem | ClientDisconnect):
                raise
        else:
            await response(scope, receive, send)
