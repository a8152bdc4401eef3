"""The shapes of what the task routes answer."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from trodden.domain.fields import Interval

Band = Literal["exploring", "leaning", "preferred", "settled", "pinned", "locked"]


class Leader(BaseModel):
    path: list[str]
    k: float
    band: Band


class TaskHeadline(BaseModel):
    name: str
    outcomes: int = Field(description="All that stand, including cancelled and partial runs.")
    success: Interval = Field(description="Over whole runs of any path.")
    leader: Leader | None = Field(description="The path with the highest K.")
    last_outcome_at: str | None
    lock: dict[str, Any] | None


class TaskView(TaskHeadline):
    """The task's headline, and every setting of `TaskChange` with its default filled in."""

    model_config = ConfigDict(extra="allow")


class PathView(BaseModel):
    path: list[str]
    runs: int
    successes: int
    cancelled: int
    k: float
    band: Band
    success: Interval = Field(description="Its chance now, as a recommendation with no context gives it.")
    degraded: bool = Field(description="It, or a step of it, does clearly worse than it did.")
    reward: float | None = Field(description="The mean.")
    cost: float | None = Field(description="The mean, over the runs that told it.")
    latency_ms: float | None
    allowed: bool = Field(description="The task's declaration allows it.")
    over_budget: bool
    suggested: int = Field(description="How often it was recommended.")
    missing_outcomes: bool = Field(description="Clearly fewer than half of its decisions were reported.")


class StepCounts(BaseModel):
    step: str
    runs: int = Field(description="The times it is known to have worked or failed.")
    failures: int
    success: Interval
    blocked: bool


class ErrorCount(BaseModel):
    error: str
    count: int


class StepView(StepCounts):
    degraded: bool = Field(description="It does clearly worse than it did; `success` is of its latest calls.")
    cost: float | None
    latency_ms: float | None
    errors: list[ErrorCount] = Field(description="The commonest.")


class SharedStepView(StepCounts):
    tasks: int = Field(description="How many tasks have run it.")
