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
from trodden.runtime.executor import Executor

JSON_LINES = "application/x-ndjson"
TOO_LARGE = f"body: the limit is {limits.BODY_BYTES // 2**20} MiB, also after gzip. Send it in parts."

described_models: dict[str, type[BaseModel]] = {}


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content), status, headers, "application/json")


async def read_bytes(request: Request) -> bytes:
    body = await request.body()
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding == "identity":
        return body
    if encoding != "gzip":
        raise Problem(415, "unsupported-encoding", "Content-Encoding: send gzip, or no encoding.")
    return await asyncio.to_thread(_gunzip, body)


def _gunzip(packed: bytes) -> bytes:
    body = bytearray()
    # A stream may have several members.
    for _ in range(1000):
        inflater = zlib.decompressobj(wbits=31)
        try:
            body += inflater.decompress(packed, limits.BODY_BYTES + 1 - len(body))
        except zlib.error:
            break
        if len(body) > limits.BODY_BYTES:
            raise Problem(413, "too-large", TOO_LARGE)
        if not inflater.eof:
            break
        if not (packed := inflater.unused_data):
            return bytes(body)
    raise Problem(400, "bad-encoding", "body: it is not whole gzip, as Content-Encoding says it is.")


async def read(request: Request, model: type[Model]) -> Model:
    body = await read_bytes(request)
    return await provide(request, Executor).sized(len(body), lambda: parse(body, model))


def takes(model: type[BaseModel], or_array: bool = False, required: bool = True) -> Json:
    """The `openapi_extra` of a route that reads this body."""
    described_models[model.__name__] = model
    schema: Json = {"$ref": f"#/components/schemas/{model.__name__}"}
    if or_array:
        schema = {"anyOf": [schema, {"type": "array", "items": schema, "maxItems": limits.BATCH}]}
    return {"requestBody": {"required": required, "content": {"application/json": {"schema": schema}}}}
