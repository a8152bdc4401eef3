"""Spans from the JSON that Jaeger's pages and query API give."""

from collections.abc import Iterator

from trodden.domain.fields import Json
from trodden.imports.traces.otlp_json import Malformed, objects_in, text_in, whole_number
from trodden.imports.traces.raw import ERROR, OK, UNSET, RawSpan, told_by
from trodden.imports.traces.spans import wanted

_JAEGERS_OWN = ("error", "otel.status_code", "otel.status_description", "span.kind")
_LIBRARY = ("otel.scope.name", "otel.library.name")


def spans_of_trace(trace: Json) -> Iterator[RawSpan]:
    processes = trace.get("processes") or {}
    if not isinstance(processes, dict):
        raise Malformed("processes must be an object")
    for span in objects_in(trace, "spans"):
        process = span.get("process") or processes.get(text_in(span, "processID")) or {}
        resource = _tags(process, "tags") | {"service.name": text_in(process, "serviceName")}
        tags, trace_id = _tags(span, "tags"), text_in(span, "traceID")
        failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
        for entry in objects_in(span, "logs"):
            tags |= told_by(_tags(entry, "fields"))
        # Links are references too, so a true parent comes first.
        references = sorted(objects_in(span, "references"), key=lambda it: it.get("refType") != "CHILD_OF")
        parent = next((text_in(it, "spanID") for it in references if it.get("traceID") == trace_id), "")
        start = whole_number(span, "startTime") * 1000
        yield RawSpan(
            trace_id.lower().zfill(32),
            text_in(span, "spanID").lower().zfill(16),
            (parent or text_in(span, "parentSpanID")).lower().zfill(16),
            text_in(span, "operationName"),
            start,
            start + whole_number(span, "duration") * 1000,
            ERROR if failed else OK if tags.get("otel.status_code") == "OK" else UNSET,
            text_in(tags, "otel.status_description"),
            tags.get("span.kind") in ("server", "consumer"),
            tags,
            resource,
            text_in(tags, _LIBRARY[0]) or text_in(tags, _LIBRARY[1]),
        )


def _tags(holder: Json, key: str) -> Json:
    pairs = ((text_in(tag, "key"), tag.get("value")) for tag in objects_in(holder, key))
    return {name: value for name, value in pairs if wanted(name) or name in _JAEGERS_OWN + _LIBRARY}
