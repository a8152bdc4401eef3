import codecs
import re
from collections.abc import Sequence
from typing import Annotated

from fastapi import Query
from sqlalchemy import Connection
from starlette.requests import Request
from starlette.responses import Response

from trodden.api.paging import Page, Paging
from trodden.domain.fields import Name, TaskName
from trodden.domain.outcome import Correction, Outcome, OutcomeFilter, OutcomeRecord, Receipt
from trodden.domain.reading import readable, shown
from trodden.domain.validation import parse, parse_array
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.roles import ORCHESTRATORS, READERS, SCOPED, guarded_router, scope_of
from trodden.outcomes.corrections import Corrections, unknown_outcome
from trodden.outcomes.intake import Intake
from trodden.runtime.executor import Executor
from trodden.runtime.writer import Writer
from trodden.storage import outcomes as store
from trodden.storage.database import Database
from trodden.storage.log import task_id_of

router = guarded_router("outcomes")

_ARRAY = re.compile(rb"\s*\[")


class OutcomeQuery(OutcomeFilter, Paging):
    pass


async def receive_outcomes(request: Request, model: type[Outcome], imported: bool) -> Response:
    # Before the body is read, so that a full queue costs no more memory.
    provide(request, Writer).check_room()
    body = (await bodies.read_bytes(request)).removeprefix(codecs.BOM_UTF8)

    def read() -> Outcome | Sequence[Outcome]:
        return parse_array(body, model) if _ARRAY.match(body) else parse(body, model)

    sent = await provide(request, Executor).sized(len(body), read)
    receipt = await provide(request, Intake).report(sent, imported, len(body), scope_of(request))
    return bodies.json_response(receipt)


@router.post(
    "/outcomes",
    response_model=Receipt,
    openapi_extra=ORCHESTRATORS | SCOPED | bodies.takes(Outcome, or_array=True),
)
async def report_outcomes(request: Request) -> Response:
    """Report one outcome or an array, which is stored whole or not at all. A 2xx means that it is on disk."""
    return await receive_outcomes(request, Outcome, imported=False)


@router.get("/tasks/{task}/outcomes", response_model=Page[OutcomeRecord], openapi_extra=READERS)
async def list_outcomes(
    request: Request, task: TaskName, paging: Annotated[OutcomeQuery, Query()]
) -> Response:
    """The latest to arrive first, as corrected."""
    past = paging.mark(int)

    def read(connection: Connection) -> Response:
        task_id = task_id_of(connection, task)
        rows = store.standing_outcomes(connection, task_id, paging.limit, past, True, paging)
        page = paging.of_rows(rows, lambda row: row.seq, lambda row: readable(row.body))
        return bodies.json_response(page | {"items": [shown(item, task) for item in page["items"] if item]})

    return await provide(request, Database).read(read)


@router.get("/tasks/{task}/outcomes/{id:path}", response_model=OutcomeRecord, openapi_extra=READERS)
async def get_outcome(request: Request, task: TaskName, id: Name) -> Response:
    row = await provide(request, Database).read(lambda db: store.find_outcome(db, task_id_of(db, task), id))
    outcome = None if row is None or row.retracted else readable(row.corrected or row.body)
    if outcome is None:
        raise unknown_outcome(task, id)
    return bodies.json_response(shown(outcome, task))


@router.patch(
    "/tasks/{task}/outcomes/{id:path}",
    response_model=OutcomeRecord,
    openapi_extra=ORCHESTRATORS | bodies.takes(Correction),
)
async def correct_outcome(request: Request, task: TaskName, id: Name) -> Response:
    """Counts change at once, and learners within five seconds."""
    correction = await bodies.read(request, Correction)
    return bodies.json_response(
        shown(await provide(request, Corrections).correct(task, id, correction), task)
    )


@router.delete("/tasks/{task}/outcomes/{id:path}", status_code=204, openapi_extra=ORCHESTRATORS)
async def retract_outcome(request: Request, task: TaskName, id: Name) -> None:
    """Its id stays taken, so a late retry cannot bring it back."""
    await provide(request, Corrections).retract(task, id)
