"""The shapes of what the task routes answer."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from trodden.domain.fields import Interval

Band = Literal["exploring", "leaning", "preferred", "settled", "pinned", "locked"]
Percentile = Annotated[float | None, Field(description="Of latency, to within 1.25%.")]


class Leader(BaseModel):
    path: list[str]
    k: float
    band: Band


class LaterRuns(BaseModel):
    """Attempts on jobs where others had failed. Each success rescued a job."""

    runs: int
    successes: int
    success: Interval
    cost: float | None = Field(description="The mean of one attempt.")
    latency_ms: float | None


class LaterRunsOfPath(LaterRuns):
    degraded: bool = Field(description="They do clearly worse than they did; `success` is of the latest.")


class LaterAttempt(LaterRuns):
    attempt: int = Field(description="Its place in the job, from 2.")


class JobsView(BaseModel):
    count: int
    successes: int = Field(description="The jobs in which some attempt worked.")
    success: Interval
    cost: float | None = Field(description="The mean of a job, over all its attempts.")
    latency_ms: float | None
    later: list[LaterAttempt]


class GoalStatus(BaseModel):
    """Over the jobs among the latest 500 attempts."""

    met: bool | None = Field(description="Null before the first job.")
    success: float | None
    p95_ms: float | None
    cost: float | None
    jobs: int


class TaskHeadline(BaseModel):
    name: str
    outcomes: int = Field(description="All that stand, including cancelled and partial runs.")
    success: Interval = Field(description="Over whole first attempts, of any path.")
    jobs: JobsView
    goal_status: GoalStatus | None
    leader: Leader | None = Field(
        description="The path with the highest K, unless it is dead and another works."
    )
    last_outcome_at: str | None
    lock: dict[str, Any] | None


class TaskView(TaskHeadline):
    """The task's headline, and every setting of `TaskChange` with its default filled in."""

    model_config = ConfigDict(extra="allow")


class PathView(BaseModel):
    path: list[str]
    runs: int = Field(description="Whole first attempts.")
    successes: int
    cancelled: int
    k: float
    band: Band
    success: Interval = Field(description="Its chance now, as a recommendation with no context gives it.")
    degraded: bool = Field(description="It, or a step of it, does clearly worse than it did, in any attempt.")
    reward: float | None = Field(description="The mean.")
    cost: float | None = Field(description="The mean, over the whole runs that told it, later ones too.")
    latency_ms: float | None
    p50_ms: Percentile
    p95_ms: Percentile
    later: LaterRunsOfPath | None
    allowed: bool = Field(description="The task's declaration allows it.")
    over_budget: bool
    suggested: int = Field(description="How often it was recommended.")
    missing_outcomes: bool = Field(description="Clearly fewer than half of its decisions were reported.")


class Calls(BaseModel):
    runs: int = Field(description="The times it is known to have worked or failed.")
    failures: int
    success: Interval


class StepCounts(Calls):
    step: str
    later: Calls | None = Field(description="Those of its calls that were in later attempts.")
    blocked: bool


class ErrorCount(BaseModel):
    error: str
    count: int


class StepView(StepCounts):
    degraded: bool = Field(description="It does clearly worse than it did; `success` is of its latest calls.")
    cost: float | None
    latency_ms: float | None
    p50_ms: Percentile
    p95_ms: Percentile
    errors: list[ErrorCount] = Field(description="The commonest, in any attempt.")


class SharedStepView(StepCounts):
    tasks: int = Field(description="How many tasks have run it.")
    blocked: bool = Field(description="In some task.")
    degraded: bool = Field(description="In some task; `success` is then of its latest calls in those.")
