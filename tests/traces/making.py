"""Spans in OTLP's JSON, written briefly. Ids are small numbers, and times are seconds."""

import json
from base64 import b64encode

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.imports.reading import read

EPOCH = 1_750_000_000
_KINDS = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}


def pairs(attributes):
    return [{"key": key, "value": {_KINDS[type(value)]: value}} for key, value in attributes.items()]


def span(number, parent, start, end, attributes=(), name="work", error=None, trace=1, **more):
    made = {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(EPOCH * 10**9 + round(start * 1e9)),
        "endTimeUnixNano": str(EPOCH * 10**9 + round(end * 1e9)),
        "attributes": pairs(dict(attributes)),
    }
    if error:
        event = {"name": "exception", "attributes": pairs({"exception.type": error})}
        made |= {"status": {"code": 2}, "events": [event]}
    return made | more


def agent(name, number, parent, start, end, attributes=(), **more):
    own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return span(number, parent, start, end, own | dict(attributes), **more)


def tool(name, number, parent, start, end, attributes=(), **more):
    own = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return span(number, parent, start, end, own | dict(attributes), **more)


def inferred(kind, name, number, parent, start, end, attributes=(), **more):
    """An OpenInference span."""
    return span(
        number, parent, start, end, {"openinference.span.kind": kind} | dict(attributes), name, **more
    )


def request(spans, resource=()):
    batch = {"resource": {"attributes": pairs(dict(resource))}, "scopeSpans": [{"spans": list(spans)}]}
    return {"resourceSpans": [batch]}


def spans_in(request):
    return [
        span for batch in request["resourceSpans"] for scope in batch["scopeSpans"] for span in scope["spans"]
    ]


def as_protobuf(request):
    request = json.loads(json.dumps(request))
    for span in spans_in(request):
        span |= {key: b64encode(bytes.fromhex(span[key])).decode() for key in span if key.endswith("Id")}
    return ParseDict(request, ExportTraceServiceRequest()).SerializeToString()


def outcomes(spans, resource=()):
    """As `trodden import` finds them."""
    return read(json.dumps(request(spans, resource)))


def paths(spans, resource=()):
    return [(outcome["task"], outcome["path"]) for outcome in outcomes(spans, resource)]


TEAM = [
    span(1, 0, 0, 20),
    agent("lead", 2, 1, 1, 19),
    tool("plan", 3, 2, 2, 3),
    agent("researcher", 4, 2, 4, 10),
    tool("search", 5, 4, 5, 6),
    span(6, 4, 6.5, 9),
    tool("read", 7, 6, 7, 8),
    tool("ask_writer", 8, 2, 11, 18),
    agent("writer", 9, 8, 12, 17),
    tool("draft", 10, 9, 13, 14, error="Timeout"),
]
TEAM_PATHS = [
    ("lead", ["plan", "researcher", "ask_writer"]),
    ("researcher", ["search", "read"]),
    ("writer", ["draft"]),
]
