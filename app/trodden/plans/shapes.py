"""The fields of each kind of node. Children are only described here: `grammar` checks one node at a time."""

from typing import Annotated, TypeVar

from pydantic import Field, SerializeAsAny, WrapValidator
from typing_extensions import TypeAliasType

from trodden.domain.fields import Amount, Name, Schema, Share

MAX_RETRIES = 100
MAX_CONSTRAINTS = 64

Retries = Annotated[int, Field(ge=0, le=MAX_RETRIES)]
ConstraintNames = Annotated[list[Name], Field(max_length=MAX_CONSTRAINTS, fail_fast=True)]

Shape = TypeVar("Shape")
Unchecked = Annotated[Shape, WrapValidator(lambda value, _: value), SerializeAsAny()]


class StepNode(Schema):
    """A step with what is known of it. docs/plans.md has the grammar."""

    step: Name
    p: Share | None = None
    retries: Retries | None = None
    cost: Amount | None = None
    latency_ms: Amount | None = None
    record_error_rate: Share | None = None
    amplification: Amount | None = None
    needs: ConstraintNames | None = None
    passes: ConstraintNames | None = None


class SequenceNode(Schema):
    sequence: Unchecked[list["PlanNode"]]


class AllNode(Schema):
    all: Unchecked[list["PlanNode"]]


class FallbackNode(Schema):
    fallback: Unchecked[list["PlanNode"]]


class AnyNode(Schema):
    any: Unchecked[list["PlanNode"]]


class BranchOption(Schema):
    share: Share
    plan: Unchecked["PlanNode"]


class BranchNode(Schema):
    branch: Unchecked[list[BranchOption]]
    p: Share | None = None


class CheckpointNode(Schema):
    checkpoint: Unchecked["PlanNode"]
    retries: Retries | None = None


class OptionalNode(Schema):
    optional: Unchecked["PlanNode"]


PlanNode = TypeAliasType(
    "PlanNode",
    Name
    | StepNode
    | SequenceNode
    | AllNode
    | FallbackNode
    | AnyNode
    | BranchNode
    | CheckpointNode
    | OptionalNode,
)
