"""What callers send. A plan's nodes are checked one at a time, by `grammar`."""

from typing import Annotated

from pydantic import Field

from trodden.domain.fields import Name, Schema, Share, TaskName
from trodden.plans.shapes import PlanNode, Unchecked
from trodden_learners.plans.nodes import MAX_NODES

MAX_PLANS = 20
MAX_GENERATIONS = 50


class Terms(Schema):
    task: TaskName | None = Field(None, description="Steps without `p` take what it has learned of them.")
    budget: Share | None = Field(
        None, description="The highest acceptable chance of failure; by default, the task's."
    )


class AnalysisRequest(Terms):
    plan: Unchecked[PlanNode]
    expendable: Annotated[list[Name], Field(max_length=MAX_NODES, fail_fast=True)] | None = Field(
        None, description="Steps that the job can do without, which advice may drop or make optional."
    )


class ComparisonRequest(Terms):
    plans: dict[Name, Unchecked[PlanNode]] = Field(min_length=1, max_length=MAX_PLANS, description="By name.")


class DelegationRequest(Schema):
    human_weight: Share = Field(0.65, description="How much of the deciding stays with a person.")
    efficiency: Share = Field(0.85, description="How freely the agents hand work on.")
    drift: Share = Field(0.12, description="The share of intent lost by each generation.")
    generations: int = Field(5, ge=0, le=MAX_GENERATIONS)
    chokepoint: bool = Field(True, description="The work passes through a verified check.")
