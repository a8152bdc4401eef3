"""OTLP's own answers, each in the encoding of its request."""

from starlette.responses import Response

from trodden.domain.errors import Problem
from trodden.http.bodies import json_response

PROTOBUF, JSON = "application/x-protobuf", "application/json"
# The google.rpc.Code of each status. The rest are INVALID_ARGUMENT.
_CODES = {401: 16, 403: 7, 405: 12, 413: 8, 500: 13, 503: 14}


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def receipt(content_type: str, rejected: int, message: str) -> Response:
    if media_type(content_type) == PROTOBUF:
        from trodden.imports.traces import otlp_protobuf

        return Response(otlp_protobuf.receipt(rejected, message), media_type=PROTOBUF)
    partial = {"rejectedSpans": str(rejected), "errorMessage": message}
    return json_response({"partialSuccess": partial} if message else {})


def refusal(content_type: str, problem: Problem) -> Response:
    code, headers = _CODES.get(problem.status, 3), problem.headers
    if media_type(content_type) == PROTOBUF:
        from trodden.imports.traces import otlp_protobuf

        return Response(otlp_protobuf.status(code, problem.detail), problem.status, headers, PROTOBUF)
    return json_response({"code": code, "message": problem.detail}, problem.status, headers)
