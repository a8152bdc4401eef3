from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

import orjson
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse

from trodden.domain.errors import Problem
from trodden.domain.fields import Json, TaskName
from trodden.evaluation.jobs import Evaluations
from trodden.evaluation.schemas import EvaluationRequest, Report
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.roles import READERS, guarded_router
from trodden.runtime.task_cache import TaskCache

router = guarded_router("evaluation")


@router.post(
    "/tasks/{task}/evaluate",
    response_model=Report,
    openapi_extra=READERS | bodies.takes(EvaluationRequest, required=False),
)
async def evaluate(request: Request, task: TaskName) -> Response:
    """What each learner or fixed path would have earned, estimated from the log.

    With `Accept: application/x-ndjson`, lines of `{"progress": share}` come before the report.
    """
    wanted = await bodies.read(request, EvaluationRequest)
    messages = provide(request, Evaluations).evaluate(await provide(request, TaskCache).get(task), wanted)
    if bodies.JSON_LINES in request.headers.get("accept", ""):
        # A refusal can have its own status only before the first line is sent.
        return StreamingResponse(_lines(await anext(messages), messages), media_type=bodies.JSON_LINES)
    async with aclosing(messages):
        while "items" not in (message := await anext(messages)):
            if await request.is_disconnected():
                raise ClientDisconnect
    return bodies.json_response(message)


async def _lines(first: Json, rest: AsyncGenerator[Json, None]) -> AsyncIterator[bytes]:
    async with aclosing(rest):
        yield orjson.dumps(first) + b"\n"
        try:
            async for message in rest:
                yield orjson.dumps(message) + b"\n"
        except Problem as problem:
            yield (
                orjson.dumps({"type": problem.kind, "status": problem.status, "detail": problem.detail})
                + b"\n"
            )
