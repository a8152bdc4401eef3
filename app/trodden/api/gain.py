from pydantic import BaseModel, Field
from starlette.requests import Request

from trodden.domain.fields import Json, TaskName
from trodden.http.parts import provide
from trodden.http.roles import READERS, guarded_router
from trodden.runtime.task_cache import TaskCache
from trodden.state.gain import Verdict
from trodden.tasks.gain import gain_view

router = guarded_router("gain")


class Difference(BaseModel):
    """Learned minus baseline. The 95% interval stays valid however often one looks."""

    mean: float
    low: float
    high: float


class Differences(BaseModel):
    success: Difference
    cost: Difference | None = Field(description="Null until enough jobs of each arm have told it.")
    latency_ms: Difference | None


class Figures(BaseModel):
    success: float | None
    cost: float | None
    latency_ms: float | None


class ArmJobs(BaseModel):
    baseline: int
    learned: int


class ArmFigures(BaseModel):
    baseline: Figures
    learned: Figures


class Shadow(BaseModel):
    jobs: int
    agreed: int = Field(description="Those in which `would_choose` was the baseline's first path.")


class RunningTotal(Figures):
    jobs: int
    at: str


class GainView(Differences):
    """`success`, `cost` and `latency_ms` are for each job."""

    task: str
    jobs: ArmJobs
    verdict: Verdict
    why: str
    total: Differences = Field(description="Over all the learned jobs.")
    arms: ArmFigures = Field(description="The means that are compared.")
    share: float = Field(description="The baseline's, of new jobs. `max_loss` may hold it above the setting.")
    shadow: Shadow | None
    history: list[RunningTotal] = Field(description="`total` as it grew, at up to 64 points.")
    warnings: list[str]


@router.get("/tasks/{task}/gain", response_model=GainView, openapi_extra=READERS)
async def get_gain(request: Request, task: TaskName) -> Json:
    """What the task has gained over its baseline. 404 if it has none."""
    return await provide(request, TaskCache).read(task, gain_view)
