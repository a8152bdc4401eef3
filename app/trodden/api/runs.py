import asyncio
import re
from typing import Annotated

from fastapi import Query
from starlette.requests import Request

from trodden.api.paging import Page, Paging, PagingQuery
from trodden.domain.errors import Problem
from trodden.domain.fields import Json, Name, Schema, TaskName
from trodden.domain.validation import parse
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.roles import ORCHESTRATORS, READERS, SCOPED, caller_of, guarded_router, scope_of
from trodden.retention.erasing import Eraser
from trodden.runs import guide, ledger, schemas, store, views
from trodden.runs.context import DEFAULT_TOKENS, compile_context
from trodden.runs.guide import Guide
from trodden.runs.metrics import TOKEN_RULE
from trodden.runs.schemas import NewMilestone, NewRun, NewStep, Verdict
from trodden.runs.state import GuidedRun
from trodden.storage.database import Database
from trodden.storage.pages import Rows

router = guarded_router("runs")

_TOKENS = (
    f"The budget, in {TOKEN_RULE}. By default, {DEFAULT_TOKENS:,} more than the goal and invariants take."
)
# The escapes that may stay, and then half of a surrogate pair.
_ESCAPES = re.compile(r"(\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..)|\\u[dD][89a-fA-F]..")


class RunFilter(Paging):
    task: TaskName | None = None
    status: schemas.Status | None = None


def _writes(model: type[Schema]) -> Json:
    return ORCHESTRATORS | bodies.takes(model)


async def _load(request: Request, run_id: str) -> GuidedRun:
    return await provide(request, Database).read(store.load, run_id)


@router.post("/runs", response_model=schemas.RunView, openapi_extra=_writes(NewRun) | SCOPED)
async def start_run(request: Request) -> Json:
    """Start a run, and be told its first step."""
    return views.whole(await provide(request, Guide).start(await bodies.read(request, NewRun)))


@router.post("/runs/{id}/steps", response_model=schemas.StepAnswer, openapi_extra=_writes(NewStep))
async def report_run_step(request: Request, id: Name) -> Json:
    """Say how a step went, and be told the next. A retry is told where the run stands now."""
    new = await asyncio.to_thread(_parse_step, await bodies.read_bytes(request))
    run, record = await provide(request, Guide).take_step(id, new)
    return record | views.direction(run)


def _parse_step(body: bytes) -> NewStep:
    try:
        return parse(body, NewStep)
    except Problem as problem:
        if "Invalid JSON" not in problem.detail:
            raise
    # A tool's binary junk may come as bytes that are not UTF-8, or as Python's escapes for them.
    mended = _ESCAPES.sub(lambda escape: escape[1] or "\ufffd", body.decode(errors="replace"))
    return parse(mended.encode(), NewStep)


@router.post("/runs/{id}/milestones", response_model=schemas.Milestone, openapi_extra=_writes(NewMilestone))
async def add_run_milestone(request: Request, id: Name) -> Json:
    """Put what has been verified in the ledger, and clear the working tier."""
    return await provide(request, Guide).add_milestone(id, await bodies.read(request, NewMilestone))


@router.get("/runs/{id}/context", response_model=schemas.CompiledContext, openapi_extra=READERS)
async def get_run_context(
    request: Request,
    id: Name,
    tokens: Annotated[int | None, Query(ge=1, le=10**9, description=_TOKENS)] = None,
) -> Json:
    """The text for the agent's next prompt."""
    return compile_context(await _load(request, id), tokens)


@router.post("/runs/{id}/finish", response_model=schemas.Ending, openapi_extra=_writes(Verdict))
async def finish_run(request: Request, id: Name) -> Json:
    """End the run. When this answers, every attempt is in the task's log."""
    return views.ending(await provide(request, Guide).finish(id, await bodies.read(request, Verdict)))


@router.get("/runs", response_model=Page[schemas.RunHeadline], openapi_extra=READERS | SCOPED)
async def list_runs(request: Request, wanted: Annotated[RunFilter, Query()]) -> Json:
    """The newest first."""
    found = await provide(request, Database).read(
        store.latest, scope_of(request), wanted.limit, wanted.mark(int), wanted.task, wanted.status
    )
    return wanted.of_rows(found, lambda run: run.number, views.headline)


@router.get("/runs/{id}", response_model=schemas.RunView, openapi_extra=READERS)
async def get_run(request: Request, id: Name) -> Json:
    return views.whole(await _load(request, id))


@router.delete("/runs/{id}", status_code=204, openapi_extra=ORCHESTRATORS)
async def erase_run(request: Request, id: Name) -> None:
    """Remove the run with its steps, its milestones and its outcomes, and unlearn those."""
    await provide(request, Eraser).erase_run(id, caller_of(request).actor)


@router.get("/runs/{id}/steps", response_model=Page[schemas.StepRecord], openapi_extra=READERS)
async def list_run_steps(request: Request, id: Name, paging: PagingQuery) -> Json:
    """In order."""
    return await _events(request, id, store.STEP, paging)


@router.get("/runs/{id}/milestones", response_model=Page[schemas.Milestone], openapi_extra=READERS)
async def list_run_milestones(request: Request, id: Name, paging: PagingQuery) -> Json:
    """In order."""
    return await _events(request, id, store.MILESTONE, paging)


async def _events(request: Request, run_id: str, kind: str, paging: Paging) -> Json:
    run, after = await _load(request, run_id), min(paging.mark(int) or 0, guide.MAX_STEPS)
    found = await provide(request, Database).read(store.events, run, kind, after, after + paging.limit + 1)
    rows = Rows(found[: paging.limit], len(found) > paging.limit)
    return paging.of_rows(rows, lambda event: event["number"], lambda event: event)


@router.get("/runs/{id}/verify", response_model=schemas.Verification, openapi_extra=READERS)
async def verify_run(
    request: Request,
    id: Name,
    hash: Annotated[
        str | None, Query(description="A hash that you kept, which must be in the chain.")
    ] = None,
) -> Json:
    """Work the milestone chain out again from the goal and the invariants."""
    run = await _load(request, id)
    return ledger.verify(run, await provide(request, Database).read(store.milestones, run), hash)
