from starlette.requests import Request
from starlette.responses import Response

from trodden.domain.fields import Json
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.roles import READERS, SCOPED, guarded_router, scope_of
from trodden.plans.analysis import answer
from trodden.plans.answers import DelegationAnalysis, PlanAnalysis, PlanComparison
from trodden.plans.delegation import delegation
from trodden.plans.documents import decoded, from_json
from trodden.plans.question import read_question
from trodden.plans.requests import AnalysisRequest, ComparisonRequest, DelegationRequest
from trodden.plans.serving import Planner

router = guarded_router("plans")


async def _answer(request: Request, compares: bool) -> Response:
    planner, body = provide(request, Planner), await bodies.read_bytes(request) or b"{}"
    # Not `bodies.read`, whose parser gives up on a deep plan before the node at fault can be named.
    question = await planner.aside(lambda: read_question(from_json(decoded(body, "body"), "body"), compares))
    knowledge = await planner.knowledge_for(question, scope_of(request))
    return await planner.aside(lambda: bodies.json_response(answer(question, knowledge)))


@router.post(
    "/analyze", response_model=PlanAnalysis, openapi_extra=READERS | SCOPED | bodies.takes(AnalysisRequest)
)
async def analyze_plan(request: Request) -> Response:
    """How likely a plan is to work, and the cheapest way to make it sturdier. Nothing is stored."""
    return await _answer(request, compares=False)


@router.post(
    "/analyze/compare",
    response_model=PlanComparison,
    openapi_extra=READERS | SCOPED | bodies.takes(ComparisonRequest),
)
async def compare_plans(request: Request) -> Response:
    """Rank several plans by their chance of success. The simplest wins a tie."""
    return await _answer(request, compares=True)


@router.post(
    "/analyze/delegation",
    response_model=DelegationAnalysis,
    openapi_extra=READERS | SCOPED | bodies.takes(DelegationRequest, required=False),
)
async def analyze_delegation(request: Request) -> Json:
    """How much intent survives a chain of agents. HORI is a what-if score, and no measure of safety."""
    return delegation(await bodies.read(request, DelegationRequest))
