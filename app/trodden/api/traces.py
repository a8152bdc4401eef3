import asyncio
import logging
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache

import orjson
from starlette.requests import Request
from starlette.responses import Response

from trodden.api.paging import Page, PagingQuery
from trodden.config import Config
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.http import otlp as answers
from trodden.http.large_bodies import LargeBodies
from trodden.http.otlp import JSON, PROTOBUF
from trodden.http.parts import provide
from trodden.http.roles import ORCHESTRATORS, READERS, SCOPED, guarded_router, scope_of
from trodden.imports.traces import otlp_json, store
from trodden.imports.traces.counting import TraceCounter
from trodden.imports.traces.prices import Prices
from trodden.imports.traces.raw import RawSpan
from trodden.imports.traces.reasons import SUBJECT, Remark
from trodden.imports.traces.roles import clean_name, source_of
from trodden.imports.traces.sources import TraceSource, trace_sources
from trodden.imports.traces.spans import BadSpan, Span, read_span
from trodden.storage.database import Database
from trodden.storage.tallies import Line
from trodden.text.reader import TextReader

router = guarded_router("traces")
logger = logging.getLogger(__name__)

REMARKS_SHOWN = 5
_CONTENT = {
    PROTOBUF: {"schema": {"type": "string", "format": "binary"}},
    JSON: {"schema": {"type": "object", "additionalProperties": True}},
}
_RECEIPT = {"description": "An ExportTraceServiceResponse.", "content": _CONTENT}
_STATUS = {"description": "A google.rpc.Status.", "content": _CONTENT}


@dataclass
class Export:
    spans: dict[str, dict[str, Span]] = field(default_factory=dict)
    rejected: int = 0
    causes: set[str] = field(default_factory=set)
    warnings: set[str] = field(default_factory=set)
    lines: Counter[Line] = field(default_factory=Counter)


@router.post(
    "/traces",
    response_class=Response,
    # `LargeBodies` holds the limit, and answers as OTLP wants.
    max_body_size=sys.maxsize,
    responses={200: _RECEIPT, 400: _STATUS, 415: _STATUS},
    openapi_extra=ORCHESTRATORS | SCOPED | {"requestBody": {"required": True, "content": _CONTENT}},
)
async def receive_traces(request: Request) -> Response:
    """OTLP/HTTP. A 200 means that the spans are on disk; their runs are counted within ten seconds."""
    content_type = request.headers.get("content-type", "")
    try:
        export = await _take(request, answers.media_type(content_type))
    except Problem as problem:
        if problem.status < 500:
            _log_once(f"a request was refused: {problem.detail}")
            reason = "too-large" if problem.status == 413 else "unreadable"
            await provide(request, TraceCounter).note(Counter([Line("", "", reason)]), scope_of(request))
        return answers.refusal(content_type, problem)
    remarks = [*sorted(export.causes), *sorted(export.warnings)][:REMARKS_SHOWN]
    for remark in remarks:
        _log_once(remark)
    return answers.receipt(content_type, export.rejected, "; ".join(remarks))


@router.get("/traces/sources", response_model=Page[TraceSource], openapi_extra=READERS | SCOPED)
async def list_trace_sources(request: Request, paging: PagingQuery) -> Json:
    """For each service that sent spans in the last seven days: what was counted and left out, and why."""
    sources = await trace_sources(provide(request, Database), scope_of(request))
    return paging.of_all(sources, lambda source: source)


@lru_cache(maxsize=256)
def _log_once(remark: str) -> None:
    """Not every exporter shows what the answer says."""
    logger.warning("In a trace: %s", remark)


async def _take(request: Request, media_type: str) -> Export:
    if media_type not in (PROTOBUF, JSON):
        raise Problem(415, "unsupported-type", f"Content-Type: send {PROTOBUF} or {JSON}.")
    prices, texts = provide(request, Config).prices, provide(request, TextReader)
    async with provide(request, LargeBodies).read(request) as body:
        export = await asyncio.to_thread(_read, body, media_type, prices, texts)
        # Before the next large one comes in.
        del body
    if refused := await provide(request, TraceCounter).receive(export.spans, export.lines, scope_of(request)):
        export.rejected += refused
        export.causes.add(f"a trace has at most {store.PLAIN_SPANS_IN_TRACE:,} spans; start one for each run")
    return export


def _read(body: bytearray, media_type: str, prices: Prices, texts: TextReader) -> Export:
    # A run's model calls repeat its request.
    export, encode = Export(), cache(texts.encode)
    try:
        for raw in _decode(body, media_type):
            source, remarks = source_of(raw), set[Remark]()
            export.lines[Line(source, "", "received")] += 1
            try:
                span = read_span(raw, prices, remarks)
                span.encode_texts(encode)
            except BadSpan as cause:
                export.rejected += 1
                export.causes.add(str(cause))
                export.lines[Line(source, "", "bad-span", str(cause))] += 1
            else:
                export.spans.setdefault(raw.trace_id, {}).setdefault(span.id, span)
            for text, reason, subject in remarks:
                export.warnings.add(text)
                export.lines[Line(source, "", reason, clean_name(subject[:SUBJECT]))] += 1
    except (otlp_json.Malformed, orjson.JSONDecodeError) as error:
        raise Problem(400, "malformed", f"body: it cannot be read as OTLP: {error}.") from None
    return export


def _decode(body: bytearray, media_type: str) -> Iterator[RawSpan]:
    if media_type == JSON:
        return otlp_json.spans_of_request(body)
    from trodden.imports.traces import otlp_protobuf

    return otlp_protobuf.spans_of_request(body)
