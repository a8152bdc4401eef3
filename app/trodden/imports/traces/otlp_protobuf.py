"""OTLP's binary encoding. Import it on first use: protobuf is slow to load."""

from collections.abc import Iterable, Iterator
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
    STATUS_ERROR,
    Malformed,
    check_spans,
    too_many,
)
from trodden.imports.traces.spans import RawSpan, wanted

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

    def fields(self, data: bytes | memoryview) -> Iterator[tuple[int, int, int, int]]:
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

    def split(self, data: bytes, number: int) -> tuple[bytes, list[bytes]]:
        """The message without this repeated field, and the field's items."""
        rest, items, after = bytearray(), [], 0
        for found, start, content, end in self.fields(data):
            if found == number:
                rest += data[after:start]
                items.append(data[content : (after := end)])
        return bytes(rest) + data[after:], items

    def count(self, data: bytes | memoryview, message: Descriptor, depth: int = 0) -> None:
        if depth > MAX_DEPTH:
            raise DecodeError
        for number, _, content, end in self.fields(data):
            if end > content and (field := message.fields_by_number.get(number)) and field.message_type:
                self.count(memoryview(data)[content:end], field.message_type, depth + 1)


def _varint(data: bytes | memoryview, start: int) -> tuple[int, int]:
    """Its value and its end."""
    if data[start] < 128:
        return data[start], start + 1
    value = 0
    for place in range(10):
        value |= (data[start + place] & 127) << 7 * place
        if data[start + place] < 128:
            return value, start + place + 1
    raise DecodeError


def _parse(data: bytes, message: Any) -> Any:
    if len(data) > 2 * limits.TRACE_ENTRIES:
        _Walk("entries in one span or resource").count(data, message.DESCRIPTOR)
    return message.FromString(data)


def spans_of_request(body: bytes) -> Iterator[RawSpan]:
    """One span at a time is built."""
    walk, batches = _Walk("entries"), []
    try:
        for batch in walk.split(body, service.ExportTraceServiceRequest.RESOURCE_SPANS_FIELD_NUMBER)[1]:
            rest, scopes = walk.split(batch, ResourceSpans.SCOPE_SPANS_FIELD_NUMBER)
            if spans := [
                it for scope in scopes for it in walk.split(scope, ScopeSpans.SPANS_FIELD_NUMBER)[1]
            ]:
                batches.append((rest, spans))
        check_spans(sum(len(spans) for _, spans in batches))
        for rest, spans in batches:
            resource = _attributes(_parse(rest, ResourceSpans).resource.attributes)
            yield from (_raw(_parse(span, Span), resource) for span in spans)
    except (DecodeError, IndexError):
        raise Malformed("it is not an ExportTraceServiceRequest in protobuf") from None


def _raw(span: Span, resource: Json) -> RawSpan:
    failed, attributes = span.status.code == STATUS_ERROR, _attributes(span.attributes)
    for event in span.events if failed else ():
        if kind := _attributes(event.attributes).get("exception.type"):
            attributes["exception.type"] = kind
    return RawSpan(
        span.trace_id.hex(),
        span.span_id.hex(),
        span.parent_span_id.hex(),
        span.name,
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        failed,
        span.kind in ENTRY_KINDS or bool(span.flags & PARENT_IS_REMOTE),
        attributes,
        resource,
    )


def _attributes(pairs: Iterable[KeyValue]) -> Json:
    return {pair.key: _value(pair.value) for pair in pairs if wanted(pair.key)}


def _value(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    return None if kind is None else getattr(value, kind) if kind in _SCALARS else []


def receipt(rejected: int, message: str) -> bytes:
    partial = service.ExportTracePartialSuccess(rejected_spans=rejected, error_message=message)
    body: bytes = service.ExportTraceServiceResponse(
        partial_success=partial if message else None
    ).SerializeToString()
    return body


def status(code: int, message: str) -> bytes:
    body: bytes = Status(code=code, message=message).SerializeToString()
    return body
