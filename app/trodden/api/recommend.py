import time
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import Request
from starlette.responses import Response

from trodden.api.paging import Page, PagingQuery
from trodden.domain.fields import Json, TaskName
from trodden.domain.settings import LearnerName
from trodden.http import bodies
from trodden.http.roles import ORCHESTRATORS, READERS, guarded_router
from trodden.recommend.eligibility import Bounds, eligible, no_path
from trodden.recommend.engine import recommend
from trodden.recommend.schemas import QUERY_PARAMETERS, Ask, Recommendation, ask_of_query
from trodden.runtime.linked_tasks import hear_all
from trodden.server.service import Service, service_of
from trodden_learners.core.learner import Question
from trodden_learners.registry import LEARNERS

router = guarded_router("recommend")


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


@router.get("/recommend", response_model=Recommendation, openapi_extra=ORCHESTRATORS | QUERY_PARAMETERS)
async def recommend_by_query(request: Request) -> Response:
    """Which path to take next."""
    return bodies.json_response(
        await recommend(service_of(request), ask_of_query(request.scope["query_string"]))
    )


@router.post("/recommend", response_model=Recommendation, openapi_extra=ORCHESTRATORS | bodies.takes(Ask))
async def recommend_by_body(request: Request) -> Response:
    """Which path to take next. With `candidates`, the task need not exist yet."""
    return bodies.json_response(await recommend(service_of(request), await bodies.read(request, Ask)))


@router.get("/learners", response_model=Page[LearnerView], openapi_extra=READERS)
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
    return bodies.json_response(await insight(service_of(request), ask))


async def insight(service: Service, ask: Ask) -> Json:
    memory = await service.shelf.get(ask.task)
    name = ask.learner or memory.settings.learner
    learner = await memory.bench.learner(name)
    if memory.settings.links:
        await hear_all(service, memory)
    bounds = Bounds(tuple(ask.done or ()), frozenset(ask.avoid or ()), frozenset(), None)
    space = eligible(memory, bounds)
    if not space.size:
        raise no_path(memory, bounds)
    question = Question(space, bounds.done, ask.context or {}, ask.user, time.time(), memory.evidence.version)
    return {"task": ask.task, "learner": name} | learner.insight(question)
