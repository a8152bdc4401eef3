"""OTLP's binary encoding. Import it on first use: protobuf is slow to load."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, ScopeSpans, Span

from trodden.domain import limits
from trodden.domain.fields import Json
from trodden.imports.traces.otlp_json import (
    ENTRY_KINDS,
    PARENT_IS_REMOTE,
    Malformed,
    check_spans,
    too_many,
)
from trodden.imports.traces.raw import RawSpan, told_by
from trodden.imports.traces.spans import wanted

_SCALARS = ("string_value", "bool_value", "int_value", "double_value")
# As in protobuf itself.
MAX_DEPTH = 100
_VARINT, _DELIMITED = 0, 2
# By wire type, the bytes that follow a field's tag.
_FIXED = {1: 8, 5: 4}


class _Walk:
    """Counts fields without building them, which protobuf cannot do. An empty one takes two bytes."""

    def __init__(self, what: str) -> None:
        self._what, self._left = what, limits.TRACE_ENTRIES

    def fields(self, data: memoryview) -> Iterator[tuple[int, int, int, int]]:
        """Of each delimited field: its number, and where it begins, its content begins, and it ends."""
        end = 0
        while (start := end) < len(data):
            self._left -= 1
            if self._left < 0:
                raise too_many(self._what, limits.TRACE_ENTRIES)
            tag, end = _varint(data, start)
            if tag & 7 == _DELIMITED:
                length, content = _varint(data, end)
                yield tag >> 3, start, content, (end := content + length)
            else:
                end = _varint(data, end)[1] if tag & 7 == _VARINT else end + _FIXED.get(tag & 7, 0)
        if end > len(data):
            raise DecodeError

    def split(self, data: memoryview, number: int) -> tuple[memoryview, list[memoryview]]:
        """The message without this repeated field, and the field's items."""
        rest, items, after = bytearray(), [], 0
        for found, start, content, end in self.fields(data):
            if found == number:
                rest += data[after:start]
                items.append(data[content : (after := end)])
        rest += data[after:]
        return memoryview(rest), items

    def strings(self, data: memoryview, message: Descriptor, depth: int = 0) -> Iterator[memoryview]:
        """All of them, however deep."""
        if depth > MAX_DEPTH:
            raise DecodeError
        for number, _, content, end in self.fields(data):
            if end > content and (field := message.fields_by_number.get(number)):
                if field.message_type:
                    yield from self.strings(data[content:end], field.message_type, depth + 1)
                elif field.type == field.TYPE_STRING:
                    yield data[content:end]


def _varint(data: memoryview, start: int) -> tuple[int, int]:
    """Its value and its end."""
    if data[start] < 128:
        return data[start], start + 1
    value = 0
    for place in range(10):
        value |= (data[start + place] & 127) << 7 * place
        if data[start + place] < 128:
            return value, start + place + 1
    raise DecodeError


def _parse(data: memoryview, message: Any) -> Any:
    if len(data) <= 2 * limits.TRACE_ENTRIES:
        with suppress(DecodeError):
            return message.FromString(bytes(data))
    # The walk refuses too many entries. It also mends strings that an SDK's length limit cut in a character.
    mended = bytearray(data)
    for text in _Walk("entries in one span or resource").strings(memoryview(mended), message.DESCRIPTOR):
        text[:] = str(text, errors="surrogateescape").encode(errors="replace")
    return message.FromString(bytes(mended))


def spans_of_request(body: bytes | bytearray) -> Iterator[RawSpan]:
    """One span at a time is built."""
    walk, batches = _Walk("entries"), []
    try:
        field = service.ExportTraceServiceRequest.RESOURCE_SPANS_FIELD_NUMBER
        for batch in walk.split(memoryview(body), field)[1]:
            rest, scopes = walk.split(batch, ResourceSpans.SCOPE_SPANS_FIELD_NUMBER)
            parts = (walk.split(scope, ScopeSpans.SPANS_FIELD_NUMBER) for scope in scopes if scope)
            if filled := [(scope, spans) for scope, spans in parts if spans]:
                batches.append((rest, filled))
        check_spans(sum(len(spans) for _, filled in batches for _, spans in filled))
        for rest, filled in batches:
            resource = _attributes(_parse(rest, ResourceSpans).resource.attributes)
            for scope, spans in filled:
                library = _parse(scope, ScopeSpans).scope.name
                yield from (_raw(_parse(span, Span), resource, library) for span in spans)
    except (DecodeError, IndexError):
        raise Malformed("it is not an ExportTraceServiceRequest in protobuf") from None


def _raw(span: Span, resource: Json, library: str) -> RawSpan:
    attributes = _attributes(span.attributes)
    for event in span.events:
        attributes |= told_by(_attributes(event.attributes))
    return RawSpan(
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex(),
        span.name,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        span.status.code,
        span.status.message,
        span.kind in ENTRY_KINDS or bool(span.flags & PARENT_IS_REMOTE),
        attributes,
        resource,
        library,
    )


def _attributes(pairs: Iterable[KeyValue]) -> Json:
    return {pair.key: _value(pair.value) for pair in pairs if wanted(pair.key)}


def _value(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind is None or kind in _SCALARS:
        return kind and getattr(value, kind)
    return [item.string_value for item in value.array_value.values[:1]]


def receipt(rejected: int, message: str) -> bytes:
    partial = service.ExportTracePartialSuccess(rejected_spans=rejected, error_message=message)
    body: bytes = service.ExportTraceServiceResponse(
        partial_success=partial if message else None
    ).SerializeToString()
    return body


def status(code: int, message: str) -> bytes:
    body: bytes = Status(code=code, message=message).SerializeToString()
    return body
