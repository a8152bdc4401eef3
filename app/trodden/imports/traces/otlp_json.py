"""Spans from OTLP's JSON encoding, and from Tempo's older spelling of it.

protobuf's `json_format` makes an import three times slower, and refuses a whole batch for one odd value.
"""

import base64
import codecs
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from trodden.domain import limits
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.json_text import check_size, loads_mended, split
from trodden.imports.traces.raw import ERROR, OK, UNSET, RawSpan, told_by
from trodden.imports.traces.spans import wanted

# Server and consumer.
ENTRY_KINDS = (2, 5)
PARENT_IS_REMOTE = 0x200
# So many arrays and objects are round a span, and round the value of a resource's attribute.
SPAN_LEVEL = 6
_ENTRY_KINDS = (*ENTRY_KINDS, "2", "5", "SPAN_KIND_SERVER", "SPAN_KIND_CONSUMER")
_STATUSES = {"1": OK, "STATUS_CODE_OK": OK, "2": ERROR, "STATUS_CODE_ERROR": ERROR}


class Malformed(Exception):
    """Says how a message departs from its format."""


def too_many(what: str, limit: int) -> Problem:
    return Problem(413, "too-large", f"body: it has over {limit:,} {what}. Send smaller batches.")


def check_spans(count: int) -> None:
    if count > limits.SPANS:
        raise too_many("spans", limits.SPANS)


def objects_in(holder: Any, *keys: str) -> list[Json]:
    """The array under the first of these keys that is there."""
    if not isinstance(holder, dict):
        raise Malformed(f"expected an object that holds {keys[0]}")
    items: Any = next((holder[key] for key in keys if holder.get(key) is not None), [])
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise Malformed(f"{keys[0]} must be an array of objects")
    return items


def whole_number(holder: Json, key: str) -> int:
    value = holder.get(key) or 0
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError):
        raise Malformed(f"{key} must be a whole number") from None


def text_in(holder: Json, key: str) -> str:
    value = holder.get(key) or ""
    if not isinstance(value, str):
        raise Malformed(f"{key} must be a string")
    return value


def spans_of_request(body: bytes | bytearray) -> Iterator[RawSpan]:
    """One span at a time is built."""
    most = limits.TRACE_ENTRIES
    outline, parts = split(body, SPAN_LEVEL, most, too_many("entries", most))

    def whole(stub: Any) -> Any:
        if not isinstance(stub, dict):
            return stub
        try:
            return loads_mended(check_size(bytes(parts[stub[""]]), structures=most))
        except Problem:
            raise too_many("entries in one span", most) from None

    batches = objects_in(loads_mended(outline.removeprefix(codecs.BOM_UTF8) or b"{}"), "resourceSpans")
    check_spans(sum(len(objects_in(scope, "spans")) for batch in batches for scope in _scopes(batch)))
    for batch in batches:
        yield from spans_of_resource(batch, whole=whole)


def _scopes(batch: Json) -> list[Json]:
    return objects_in(batch, "scopeSpans", "instrumentationLibrarySpans")


def _as_it_is(value: Any) -> Any:
    return value


def spans_of_resource(
    batch: Json, from_file: bool = False, whole: Callable[[Any], Any] = _as_it_is
) -> Iterator[RawSpan]:
    resource = _attributes(batch.get("resource") or {}, whole)
    for scope in _scopes(batch):
        named = scope.get("scope") or scope.get("instrumentationLibrary")
        library = text_in(named, "name") if isinstance(named, dict) else ""
        for span in map(whole, objects_in(scope, "spans")):
            status = span.get("status") or {}
            if not isinstance(status, dict):
                raise Malformed("status must be an object")
            attributes = _attributes(span)
            for event in objects_in(span, "events"):
                attributes |= told_by(_attributes(event))
            yield RawSpan(
                _id(text_in(span, "traceId"), 32, from_file),
                _id(text_in(span, "spanId"), 16, from_file),
                _id(text_in(span, "parentSpanId"), 16, from_file),
                text_in(span, "name"),
                whole_number(span, "startTimeUnixNano"),
                whole_number(span, "endTimeUnixNano"),
                _STATUSES.get(str(status.get("code")), UNSET),
                text_in(status, "message"),
                span.get("kind") in _ENTRY_KINDS or bool(whole_number(span, "flags") & PARENT_IS_REMOTE),
                attributes,
                resource,
                library,
            )


def _id(text: str, digits: int, from_file: bool) -> str:
    if from_file and text:
        # Tempo's API writes ids in base64, and its pages drop leading zeros.
        if text.endswith("="):
            with contextlib.suppress(ValueError):
                return base64.b64decode(text).hex()
        text = text.zfill(digits)
    return text.lower()


def _attributes(holder: Any, whole: Callable[[Any], Any] = _as_it_is) -> Json:
    pairs = objects_in(holder, "attributes")
    return {key: _value(whole(pair.get("value"))) for pair in pairs if wanted(key := text_in(pair, "key"))}


def _value(value: Any) -> Any:
    if not value:
        return None
    if not isinstance(value, dict):
        raise Malformed('an attribute\'s value must be an object, such as {"stringValue": "…"}')
    for key in ("stringValue", "boolValue"):
        if key in value:
            return value[key]
    if "intValue" in value:
        return whole_number(value, "intValue")
    if "doubleValue" in value:
        try:
            return float(value["doubleValue"])
        except (TypeError, ValueError, OverflowError):
            raise Malformed("doubleValue must be a number") from None
    # Of an array only a first string is of use, and nothing of a map or bytes.
    items = objects_in(value.get("arrayValue") or {}, "values")
    return [item.get("stringValue") for item in items[:1]]
