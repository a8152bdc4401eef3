"""The outermost layer: it identifies the caller, refuses what no route could take, and measures."""

import logging
import re
import time

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trodden.domain import limits
from trodden.domain.errors import Problem, invalid
from trodden.http.bodies import TOO_LARGE
from trodden.http.errors import problem_response
from trodden.http.guard import Guard
from trodden.http.parts import PARTS
from trodden.server.service import Service

_ALWAYS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# The router sees the path decoded, and would take task "a/lock" for the lock of task "a".
_SLASH_IN_TASK = re.compile(rb"(/v1)?/tasks/[^/]*%2[fF]")

logger = logging.getLogger(__name__)


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self.service = app, service
        self._guard = Guard(service.keys, service.sessions, service.signer)
        self._parts = service.parts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                cached = b"cache-control" in dict(message["headers"])
                message["headers"] = [*message["headers"], *_ALWAYS[cached:]]
            await send(message)

        try:
            scope[PARTS] = self._parts
            scope["trodden.caller"] = await self._guard.identify(scope)
            _check_request(scope)
            await self._app(scope, receive, send_marked)
        except Problem as problem:
            if status:
                # Too late for an error's status. The server breaks the connection, which tells the caller.
                raise
            await problem_response(Request(scope), problem)(scope, receive, send_marked)
        finally:
            self._note(scope, status, time.perf_counter() - began)

    def _note(self, scope: Scope, status: int, seconds: float) -> None:
        method, route = scope["method"] if scope["method"] in _METHODS else "other", _route(scope)
        self.service.metrics.note_request(method, route, status, seconds)
        if self.service.config.log_requests:
            # The route's template only: a path or query may hold a user's data.
            fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 2)}
            logger.info("%s %s %d", method, route, status, extra=fields)


def _route(scope: Scope) -> str:
    return getattr(scope.get("route"), "path", "unmatched")


def _check_request(scope: Scope) -> None:
    if _CONTROL.search(scope["path"]):
        raise invalid("path", "a name must be printable; remove the control character from the URL")
    if _SLASH_IN_TASK.match(scope.get("raw_path") or b""):
        raise invalid("task", "a task's name cannot hold '/'")
    # The receiver of traces has a limit of its own.
    for name, value in scope["headers"] if scope["path"] != "/v1/traces" else ():
        # Starlette's limit stops this body too, but answers in plain text.
        if name == b"content-length" and int(value) > limits.BODY_BYTES:
            raise Problem(413, "too-large", TOO_LARGE)
