"""Reading and writing JSON bodies, and describing them to OpenAPI.

Routes parse their own bodies: that is one pass instead of two, takes gzip, and needs no Content-Type.
"""

import asyncio
import zlib
from collections.abc import Mapping
from typing import Any

import orjson
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

from trodden.domain import limits
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.validation import Model, parse
from trodden.http.parts import provide
from trodden.http.roles import scope_of
from trodden.runtime.executor import Executor

JSON_LINES = "application/x-ndjson"
TOO_LARGE = f"body: the limit is {limits.BODY_BYTES // 2**20} MiB, also after gzip. Send it in parts."
GZIP_MEMBERS = 1000

described_models: dict[str, type[BaseModel]] = {}


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content), status, headers, "application/json")


async def read_bytes(request: Request) -> bytes:
    body = await request.body()
    if not is_gzip(request):
        return body
    inflater = Inflater(limits.BODY_BYTES, TOO_LARGE)
    await asyncio.to_thread(inflater.feed, body)
    return bytes(inflater.whole())


def is_gzip(request: Request) -> bool:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("gzip", "identity"):
        raise Problem(415, "unsupported-encoding", "Content-Encoding: send gzip, or no encoding.")
    return encoding == "gzip"


class Inflater:
    """Unpacks gzip as it comes, and stops at a limit."""

    def __init__(self, limit: int, too_large: str) -> None:
        self._limit, self._too_large = limit, too_large
        self.body, self._member, self._members = bytearray(), zlib.decompressobj(wbits=31), 1

    def feed(self, packed: bytes) -> None:
        while packed:
            if self._member.eof:
                self._member, self._members = zlib.decompressobj(wbits=31), self._members + 1
            try:
                self.body += self._member.decompress(packed, 2**22)
            except zlib.error:
                raise _not_gzip() from None
            if len(self.body) > self._limit:
                raise Problem(413, "too-large", self._too_large)
            if self._members > GZIP_MEMBERS:
                raise _not_gzip()
            packed = self._member.unused_data if self._member.eof else self._member.unconsumed_tail

    def whole(self) -> bytearray:
        if not self._member.eof:
            raise _not_gzip()
        return self.body


def _not_gzip() -> Problem:
    return Problem(400, "bad-encoding", "body: it is not whole gzip, as Content-Encoding says it is.")


async def read(request: Request, model: type[Model]) -> Model:
    body = await read_bytes(request)
    sent = await provide(request, Executor).sized(len(body), lambda: parse(body, model))
    if (task := vars(sent).get("task")) is not None:
        scope_of(request).check_read(task)
    return sent


def takes(model: type[BaseModel], or_array: bool = False, required: bool = True) -> Json:
    """The `openapi_extra` of a route that reads this body."""
    described_models[model.__name__] = model
    schema: Json = {"$ref": f"#/components/schemas/{model.__name__}"}
    if or_array:
        schema = {"anyOf": [schema, {"type": "array", "items": schema, "maxItems": limits.BATCH}]}
    return {"requestBody": {"required": required, "content": {"application/json": {"schema": schema}}}}
