"""Finding a user's outcomes across tasks, and erasing the user."""

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.forms import form_of
from trodden.dashboard.pages import page_router, redirect, render
from trodden.domain.errors import Problem
from trodden.domain.fields import Name, Schema
from trodden.domain.validation import validate
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, SCOPED, caller_of
from trodden.retention.erasing import Eraser
from trodden.retention.erasing_outcomes import counts_by_task
from trodden.storage.database import Database

ROWS = 200

router = page_router()


class Named(Schema):
    user: Name


def _user_in(fields: QueryParams) -> str:
    """As typed, since a name may begin or end with a space."""
    return validate({"user": fields.get("user")}, Named).user


@router.get("/users", openapi_extra=ADMINS | SCOPED)
async def users_page(request: Request) -> Response:
    try:
        user = _user_in(request.query_params) if request.query_params.get("user") else None
    except Problem as problem:
        return render(request, "users.html", problem, user=None)
    scope = caller_of(request).scope
    found = await provide(request, Database).read(counts_by_task, user, scope) if user else []
    return render(request, "users.html", user=user, found=found[:ROWS], more=len(found[ROWS:]))


@router.post("/users", openapi_extra=ADMINS | SCOPED)
async def erase_user(request: Request) -> Response:
    caller = caller_of(request)
    try:
        erased = await provide(request, Eraser).erase_user(
            _user_in(form_of(request)), caller.scope, caller.actor
        )
    except Problem as problem:
        return render(request, "users.html", problem, user=None)
    notice = f"Erased. Outcomes: {erased.outcomes:,}. Runs: {erased.runs:,}. Traces: {erased.traces:,}."
    return redirect(request, "/users", notice)
