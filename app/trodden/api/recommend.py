from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import Request
from starlette.responses import Response

from trodden.api.paging import Page, PagingQuery
from trodden.api.task_schemas import Band
from trodden.domain.ask import Ask
from trodden.domain.fields import Interval, Json, TaskName
from trodden.domain.settings import LearnerName
from trodden.http import bodies
from trodden.http.parts import provide
from trodden.http.query import QUERY_PARAMETERS, ask_of_query
from trodden.http.roles import ORCHESTRATORS, READERS, SCOPED, guarded_router, scope_of
from trodden.recommend.recommender import Recommender
from trodden_learners.registry import LEARNERS

router = guarded_router("recommend")


class Fallback(BaseModel):
    path: list[str]
    success: Interval = Field(description="In a task with jobs, given that `path` has failed.")


class Recommendation(BaseModel):
    decision_id: str = Field(description="Send it with the outcome.")
    task: str
    path: list[str]
    probability: float = Field(description="The chance that this path had of being given.")
    learner: str
    mode: Literal["learned", "pinned", "locked", "baseline"]
    would_choose: list[str] | None = Field(None, description="Only in a shadow: what Trodden would give.")
    k: float
    band: Band
    success: Interval = Field(description="With `done`, of the rest of the path.")
    runs: int = Field(description="The runs of this path that the task has seen.")
    fallbacks: list[Fallback]
    plan: list[list[str]] = Field(description="The paths to try from here, in order, beginning with `path`.")
    job_success: Interval = Field(description="The chance that the job ends well on that plan.")
    give_up: bool = Field(description="No attempt is left, or none is worth its cost.")
    why: str
    degraded: bool = Field(description="This is the least bad path, or a locked one that has got worse.")
    warnings: list[str]


class LearnerView(BaseModel):
    name: str
    summary: str
    uses_context: bool = Field(description="Its answer depends on the context or the user.")
    params: dict[str, Any] = Field(description="A JSON Schema for each of its `params`.")


class Insight(BaseModel):
    """Beside `paths`, each learner shows its own model: Q-values, families, rewards or factors."""

    model_config = ConfigDict(extra="allow")

    task: str
    learner: str
    paths: list[dict[str, Any]] = Field(description="Its favourites, each with its value and its chance.")


@router.get(
    "/recommend", response_model=Recommendation, openapi_extra=ORCHESTRATORS | SCOPED | QUERY_PARAMETERS
)
async def recommend_by_query(request: Request) -> Response:
    """Which path to take next."""
    ask = ask_of_query(request.scope["query_string"])
    # Again, since this is another reading of the query than the guard's.
    scope_of(request).check_read(ask.task)
    return bodies.json_response(await provide(request, Recommender).recommend(ask))


@router.post(
    "/recommend", response_model=Recommendation, openapi_extra=ORCHESTRATORS | SCOPED | bodies.takes(Ask)
)
async def recommend_by_body(request: Request) -> Response:
    """Which path to take next. With `candidates`, the task need not exist yet."""
    return bodies.json_response(
        await provide(request, Recommender).recommend(await bodies.read(request, Ask))
    )


@router.get("/learners", response_model=Page[LearnerView], openapi_extra=READERS | SCOPED)
async def list_learners(paging: PagingQuery) -> Json:
    return paging.of_all(
        list(LEARNERS.values()),
        lambda kind: {
            "name": kind.name,
            "summary": kind.summary,
            "uses_context": kind.personal,
            "params": kind.params_type.model_json_schema()["properties"],
        },
    )


@router.get("/tasks/{task}/learners/{learner}", response_model=Insight, openapi_extra=READERS)
async def show_insight(request: Request, task: TaskName, learner: LearnerName) -> Response:
    """What a learner has learned of the task. It takes `user` and `context` as GET /v1/recommend does."""
    ask = ask_of_query(request.scope["query_string"], task=task, learner=learner)
    return bodies.json_response(await provide(request, Recommender).insight(ask))
