"""OTLP's binary encoding. Import it on first use: protobuf is slow to load."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from trodden.domain.fields import Json
from trodden.imports.traces.otlp_json import ENTRY_KINDS, PARENT_IS_REMOTE, STATUS_ERROR, Malformed
from trodden.imports.traces.spans import RawSpan, wanted

_SCALARS = ("string_value", "bool_value", "int_value", "double_value")


def spans_of_request(body: bytes) -> Iterator[RawSpan]:
    try:
        request = service.ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise Malformed("it is not an ExportTraceServiceRequest in protobuf") from None
    for batch in request.resource_spans:
        resource = _attributes(batch.resource.attributes)
        for scope in batch.scope_spans:
            for span in scope.spans:
                failed, attributes = span.status.code == STATUS_ERROR, _attributes(span.attributes)
                for event in span.events if failed else ():
                    if kind := _attributes(event.attributes).get("exception.type"):
                        attributes["exception.type"] = kind
                yield RawSpan(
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
