import asyncio
import logging
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache

import orjson
from starlette.requests import Request
from starlette.responses import Response

from trodden.config import Config
from trodden.domain.errors import Problem
from trodden.http import otlp as answers
from trodden.http.large_bodies import LargeBodies
from trodden.http.otlp import JSON, PROTOBUF
from trodden.http.parts import provide
from trodden.http.roles import ORCHESTRATORS, guarded_router
from trodden.imports.traces import otlp_json, store
from trodden.imports.traces.counting import TraceCounter
from trodden.imports.traces.prices import Prices
from trodden.imports.traces.raw import RawSpan
from trodden.imports.traces.spans import BadSpan, Span, read_span
from trodden.text.reader import TextReader

router = guarded_router("traces")
logger = logging.getLogger(__name__)

REMARKS_SHOWN = 5
_CONTENT = {
    PROTOBUF: {"schema": {"type": "string", "format": "binary"}},
    JSON: {"schema": {"type": "object"}},
}
_RECEIPT = {"description": "An ExportTraceServiceResponse.", "content": _CONTENT}
_STATUS = {"description": "A google.rpc.Status.", "content": _CONTENT}


@dataclass
class Export:
    spans: dict[str, dict[str, Span]] = field(default_factory=dict)
    rejected: int = 0
    causes: set[str] = field(default_factory=set)
    warnings: set[str] = field(default_factory=set)


@router.post(
    "/traces",
    response_class=Response,
    # `LargeBodies` holds the limit, and answers as OTLP wants.
    max_body_size=sys.maxsize,
    responses={200: _RECEIPT, 400: _STATUS, 415: _STATUS},
    openapi_extra=ORCHESTRATORS | {"requestBody": {"required": True, "content": _CONTENT}},
)
async def receive_traces(request: Request) -> Response:
    """OTLP/HTTP. A 200 means that the spans are on disk; their runs are counted within ten seconds."""
    content_type = request.headers.get("content-type", "")
    try:
        export = await _take(request, answers.media_type(content_type))
    except Problem as problem:
        if problem.status < 500:
            _log_once(f"a request was refused: {problem.detail}")
        return answers.refusal(content_type, problem)
    remarks = [*sorted(export.causes), *sorted(export.warnings)][:REMARKS_SHOWN]
    for remark in remarks:
        _log_once(remark)
    return answers.receipt(content_type, export.rejected, "; ".join(remarks))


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
    if export.spans and (refused := await provide(request, TraceCounter).receive(export.spans)):
        export.rejected += refused
        export.causes.add(f"a trace has at most {store.PLAIN_SPANS_IN_TRACE:,} spans; start one for each run")
    return export


def _read(body: bytearray, media_type: str, prices: Prices, texts: TextReader) -> Export:
    # A run's model calls repeat its request.
    export, encode = Export(), cache(texts.encode)
    try:
        for raw in _decode(body, media_type):
            try:
                span = read_span(raw, prices, export.warnings)
                span.encode_texts(encode)
            except BadSpan as cause:
                export.rejected += 1
                export.causes.add(str(cause))
            else:
                export.spans.setdefault(raw.trace_id, {}).setdefault(span.id, span)
    except (otlp_json.Malformed, orjson.JSONDecodeError) as error:
        raise Problem(400, "malformed", f"body: it cannot be read as OTLP: {error}.") from None
    return export


def _decode(body: bytearray, media_type: str) -> Iterator[RawSpan]:
    if media_type == JSON:
        return otlp_json.spans_of_request(body)
    from trodden.imports.traces import otlp_protobuf

    return otlp_protobuf.spans_of_request(body)
