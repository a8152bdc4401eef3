"""How a route is handed the parts of the worker that it needs."""

from typing import TypeVar

from starlette.requests import HTTPConnection

Part = TypeVar("Part")

PARTS = "trodden.parts"


def provide(request: HTTPConnection, kind: type[Part]) -> Part:
    part: Part = request.scope[PARTS][kind]
    return part
