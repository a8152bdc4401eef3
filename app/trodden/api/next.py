from starlette.requests import Request
from starlette.responses import Response

from trodden.advice.adviser import Adviser
from trodden.advice.schemas import NextStep, RunSoFar
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.roles import ORCHESTRATORS, SCOPED, guarded_router

router = guarded_router("recommend")


@router.post("/next", response_model=NextStep, openapi_extra=ORCHESTRATORS | SCOPED | bodies.takes(RunSoFar))
async def advise_next_step(request: Request) -> Response:
    """What an open-ended run should do now. With `tools`, the task need not exist yet."""
    return bodies.json_response(await provide(request, Adviser).advise(await bodies.read(request, RunSoFar)))
