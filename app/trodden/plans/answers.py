"""What callers get, for the OpenAPI description. `at` points to a node, as in `plan.sequence[2]`."""

from typing import Literal

from pydantic import BaseModel, Field

from trodden.plans.requests import DelegationRequest
from trodden.plans.shapes import PlanNode
from trodden_learners.plans.changes import ChangeKind


class Bounds(BaseModel):
    low: float
    high: float


class Spending(BaseModel):
    calls: float = Field(description="Tries of steps.")
    cost: float | None = Field(description="Null where no step has one.")
    latency_ms: float | None


class PlanFigures(Spending):
    """Calls, cost and latency are means over all runs, failed ones too."""

    success: float
    interval: Bounds | None = Field(description="95%. Null where every step has its own `p`.")
    within_budget: bool | None = Field(description="Null without a budget.")


class PlanStep(BaseModel):
    at: str
    step: str
    p: float = Field(description="The chance that one try works.")
    learned: bool
    success: float = Field(description="With its retries.")
    gain: float = Field(description="What the plan's chance would gain if this step never failed.")


class PlanChange(BaseModel):
    kind: ChangeKind
    at: str = Field(description="The first node that it changes, in the plan as sent.")
    steps: list[str]
    text: str
    caveat: str | None = Field(description="What it gives up or rests on.")


class PlanAdvice(PlanChange, Spending):
    """One change, with the figures of the plan after it."""

    gain: float
    success: float
    within_budget: bool | None
    plan: PlanNode


class RevisedPlan(PlanFigures):
    changes: list[PlanChange]
    plan: PlanNode


class PlanAllowance(BaseModel):
    step_success: float = Field(description="The geometric mean over the required steps.")
    max_steps: int | None = Field(description="How many such steps the budget allows; null for any number.")
    step_success_needed: float = Field(description="What each required step would need.")


class PlanDegradation(BaseModel):
    full: float
    degraded: float
    minimal: float = Field(description="Several optional parts were lost, and none was kept.")
    failed: float


class SequentialFragility(BaseModel):
    required_steps: int
    failure: float = Field(description="The chance of failure with every condition judged rightly.")


class PlanCondition(BaseModel):
    at: str
    p: float
    branches: list[float] = Field(description="Each branch's chance of success.")


class ConditionalFragility(BaseModel):
    failure: float = Field(description="What misjudged conditions add to the chance of failure.")
    conditions: list[PlanCondition]


class RecordErrors(BaseModel):
    at: str
    step: str
    wrong_before: float
    wrong_after: float


class AccumulationFragility(BaseModel):
    records_right: float = Field(description="In runs that succeed.")
    records_right_if_independent: float
    steps: list[RecordErrors]


class ConstraintUse(BaseModel):
    at: str
    step: str
    needs: list[str]
    passes: list[str] | None


class ConstraintLoss(BaseModel):
    constraint: str
    at: str
    step: str = Field(description="The step that does not pass it on.")
    needed_by: list[str]
    chance: float = Field(description="That it is missing, for the step worst off.")


class ContextFragility(BaseModel):
    constraints: list[str]
    steps: list[ConstraintUse]
    lost: list[ConstraintLoss]


class Fragility(BaseModel):
    sequential: SequentialFragility
    conditional: ConditionalFragility
    accumulation: AccumulationFragility
    context: ContextFragility


class PlanAnalysis(PlanFigures):
    budget: float | None
    allowance: PlanAllowance | None
    weakest: str | None = Field(description="The name of the step whose mending would gain most.")
    steps: list[PlanStep]
    longest_segment: list[str] = Field(description="The most steps in turn between checkpoints.")
    rework: Spending = Field(description="The mean work that a failure throws away.")
    degradation: PlanDegradation
    fragility: Fragility
    advice: list[PlanAdvice] = Field(description="The greatest gain first.")
    what_ifs: list[PlanAdvice] = Field(description="Changes that are not advised, each with its caveat.")
    revised: RevisedPlan | None = Field(description="For a plan over budget, if changes can meet it.")
    assumptions: list[str]
    warnings: list[str]


class ComparedPlan(PlanFigures):
    name: str
    step_count: int
    weakest: str | None
    warnings: list[str]


class PlanComparison(BaseModel):
    best: str
    items: list[ComparedPlan] = Field(description="The likeliest to work first; of equals, the simplest.")
    budget: float | None
    assumptions: list[str]


class Generation(BaseModel):
    generation: int
    retention: float
    divergence: float


class NetworkNode(BaseModel):
    id: str
    kind: Literal["human", "agent", "chokepoint"]
    generation: int
    retention: float


class Network(BaseModel):
    nodes: list[NetworkNode]
    edges: list[tuple[str, str]]


class DelegationAnalysis(BaseModel):
    retention: float
    divergence: float
    hori: float
    note: str
    inputs: DelegationRequest
    by_generation: list[Generation]
    network: Network
