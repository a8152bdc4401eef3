import time
from collections.abc import AsyncIterator

import orjson
from sqlalchemy import Connection
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from trodden.api.outcomes import receive_outcomes
from trodden.domain import limits
from trodden.domain.fields import Json, TaskName
from trodden.domain.outcome import OutcomeRecord, Receipt
from trodden.domain.reading import shown
from trodden.domain.settings import Settings
from trodden.http import bodies
from trodden.http.roles import ORCHESTRATORS, READERS, guarded_router
from trodden.server.service import Service, service_of
from trodden.steering.blocks import show_block
from trodden.steering.locks import LockRequest, standing_lock
from trodden.storage import log
from trodden.storage import outcomes as store
from trodden.tasks.overview import task_rows

router = guarded_router("import and export")


class JsonLinesResponse(StreamingResponse):
    media_type = bodies.JSON_LINES


@router.post(
    "/import",
    response_model=Receipt,
    openapi_extra=ORCHESTRATORS | bodies.takes(OutcomeRecord, or_array=True),
)
async def import_outcomes(request: Request) -> Response:
    """Like POST /v1/outcomes, for history: records may carry a `probability`, and cause no auto-lock."""
    return await receive_outcomes(request, OutcomeRecord, imported=True)


@router.get("/export", response_class=JsonLinesResponse, openapi_extra=READERS)
async def export(request: Request, task: TaskName | None = None) -> Response:
    """JSON Lines: each task's outcomes, then its settings and lock; without `task`, also the blocks."""
    service = service_of(request)
    if task is not None:
        # An error can only have its own status before the first line is sent.
        return JsonLinesResponse(
            _task_lines(service, await service.database.read(log.task_id_of, task), task)
        )
    await service.reload_common()
    return JsonLinesResponse(_all_lines(service))


def _line(record: Json) -> bytes:
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)


async def _all_lines(service: Service) -> AsyncIterator[bytes]:
    after = ""
    while rows := await service.database.read(task_rows, after, limits.PAGE):
        for row in rows:
            async for lines in _task_lines(service, row.id, row.name):
                yield lines
        after = rows[-1].name
    for row in service.common.blocks.in_force(time.time()):
        block = show_block(row)
        yield _line({"type": "block"} | {key: block[key] for key in ("step", "reason", "expires_at")})


async def _task_lines(service: Service, task_id: int, name: str) -> AsyncIterator[bytes]:
    def read(connection: Connection, after: int) -> tuple[int, bytes] | None:
        rows = store.standing_outcomes(connection, task_id, limits.PAGE, after)
        outcomes = filter(None, (store.readable(row.body) for row in rows))
        return (rows[-1].seq, b"".join(_line(shown(outcome, name)) for outcome in outcomes)) if rows else None

    after = 0
    while page := await service.database.read(read, after):
        after, lines = page
        yield lines
    # After the outcomes, so that importing them cannot count against a lock that came later.
    if task := await service.database.read(log.find_task, name):
        lock = standing_lock(task)
        terms = lock and {key: lock.stored[key] for key in LockRequest.model_fields}
        settings = Settings(orjson.loads(task.settings)).in_effect()
        yield _line({"type": "task", "task": name, "settings": settings, "lock": terms})
