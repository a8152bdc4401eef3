"""The one place where errors become HTTP."""

from http import HTTPStatus

import orjson
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from trodden.domain.errors import Problem, from_faults, internal
from trodden.http import otlp
from trodden.http.bodies import TOO_LARGE

PROBLEM_JSON = "application/problem+json"
_OF_STATUS = {
    404: ("not-found", "path: there is no such route. /openapi.json lists them."),
    405: ("wrong-method", "method: this route does not take it. /openapi.json lists what it takes."),
    413: ("too-large", TOO_LARGE),
}


class ProblemDetails(BaseModel):
    type: str = Field(description="What kind of problem it is, for programs.")
    title: str
    status: int
    detail: str = Field(description="The cause and the mend, for people.")
    index: int | None = Field(None, description="Which item of an array is at fault.")


def problem_response(request: Request, problem: Problem) -> Response:
    if request.scope["path"] == "/v1/traces":
        return otlp.refusal(request.headers.get("content-type", ""), problem)
    status = problem.status
    body = {
        "type": problem.kind,
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": problem.detail,
    }
    if problem.index is not None:
        body["index"] = problem.index
    return Response(orjson.dumps(body), status, problem.headers, PROBLEM_JSON)


async def answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, Problem):
        return problem_response(request, error)
    if isinstance(error, RequestValidationError):
        # The first part of a location only says "query" or "path".
        return problem_response(
            request, from_faults([{**f, "loc": f["loc"][1:] or f["loc"]} for f in error.errors()])
        )
    if isinstance(error, HTTPException):
        kind, detail = _OF_STATUS.get(error.status_code, ("bad-request", error.detail))
        response = problem_response(request, Problem(error.status_code, kind, detail))
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, ClientDisconnect):
        return problem_response(
            request, Problem(400, "cut-short", "body: the connection closed before it ended.")
        )
    return problem_response(request, internal())


def answer_errors_as_problems(app: FastAPI) -> None:
    for kind in (Problem, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, answer_error)
