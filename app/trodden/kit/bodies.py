"""Reading and writing JSON bodies, and describing them to OpenAPI.

Routes parse their own bodies: that is one pass instead of two, takes gzip, and needs no Content-Type.
"""

import asyncio
import codecs
import zlib
from collections.abc import Collection, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar, get_args

import orjson
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import Response

from trodden.kit import limits
from trodden.kit.problems import Problem, from_faults, invalid
from trodden.kit.schema import Json

Model = TypeVar("Model", bound=BaseModel)

JSON_LINES = "application/x-ndjson"
# A larger body is checked on a thread, so that it does not hold up other requests.
LARGE_BODY = 100_000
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


def parse(body: bytes, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(body.removeprefix(codecs.BOM_UTF8) or b"{}")
    except ValidationError as error:
        raise refusal(error, model) from None


def parse_array(body: bytes, model: type[Model]) -> list[Model]:
    try:
        items: list[Model] = _array_of(model).validate_json(body)
    except ValidationError as error:
        raise refusal(error, model) from None
    return items


def validate(fields: Any, model: type[Model]) -> Model:
    """The same checks for data that is already parsed."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise refusal(error, model) from None


def refusal(error: ValidationError, model: type[BaseModel]) -> Problem:
    faults = error.errors(include_url=False, include_input=False)
    if faults[0]["type"] == "too_long" and not faults[0]["loc"]:
        return invalid("body", f"an array has at most {limits.BATCH:,} items. Send it in parts.")
    unknown = next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0])
    return from_faults(faults, _fields_at(model, unknown["loc"][:-1]))


def _fields_at(model: type[BaseModel], location: tuple[str | int, ...]) -> Collection[str]:
    """The fields of the object at this place in a body, to match a misspelt one against."""
    for name in location:
        if name in model.model_fields:
            kinds: list[Any] = [model.model_fields[str(name)].annotation]
            while kinds and not (isinstance(kinds[0], type) and issubclass(kinds[0], BaseModel)):
                kinds = [*kinds[1:], *get_args(kinds[0])]
            model = kinds[0] if kinds else model
    return model.model_fields


@cache
def _array_of(model: Any) -> TypeAdapter[Any]:
    return TypeAdapter(Annotated[list[model], Field(max_length=limits.BATCH, fail_fast=True)])


async def read(request: Request, model: type[Model]) -> Model:
    body = await read_bytes(request)
    return parse(body, model) if len(body) < LARGE_BODY else await asyncio.to_thread(parse, body, model)


def takes(model: type[BaseModel], or_array: bool = False, required: bool = True) -> Json:
    """The `openapi_extra` of a route that reads this body."""
    described_models[model.__name__] = model
    schema: Json = {"$ref": f"#/components/schemas/{model.__name__}"}
    if or_array:
        schema = {"anyOf": [schema, {"type": "array", "items": schema, "maxItems": limits.BATCH}]}
    return {"requestBody": {"required": required, "content": {"application/json": {"schema": schema}}}}
