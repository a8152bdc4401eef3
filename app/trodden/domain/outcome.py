"""An outcome as callers send it."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, WithJsonSchema

from trodden.domain import limits
from trodden.domain.fields import (
    Amount,
    Context,
    Name,
    Schema,
    Share,
    Steps,
    TaskName,
    Time,
    check_name,
    check_text,
)
from trodden.domain.text import Embedding, StoredFeatures, Text
from trodden_learners.models.gain import GROUPS


def _check_failed_step(value: object) -> int | str:
    if isinstance(value, str):
        return check_name(value)
    if type(value) is int and 0 <= value < limits.PATH_STEPS:
        return value
    raise ValueError("should be a step's name, or its position in the path from 0")


# Not a union, whose errors would come once for each member.
FailedStep = Annotated[
    Any, AfterValidator(_check_failed_step), WithJsonSchema({"type": ["integer", "string"]})
]
DecisionId = Annotated[str, Field(min_length=1, max_length=4 * 2**20, pattern=r"^[!-~]+$")]


def _check_share(share: float) -> float:
    if 0 < share < limits.LEAST_SHARE:
        raise ValueError(f"should be 0, or at least {limits.LEAST_SHARE}")
    return share


BaselineShare = Annotated[Share, AfterValidator(_check_share)]
ErrorText = Annotated[str, Field(max_length=limits.ERROR_TEXT), AfterValidator(check_text)]


class FailedAttempt(Schema):
    path: Steps
    failed_step: FailedStep | None = None
    error: ErrorText | None = Field(None, description="Only its kind is kept.")


def _as_attempt(value: object) -> object:
    if not isinstance(value, (list, dict, FailedAttempt)):
        raise ValueError('should be a path, such as ["fetch", "parse"], or an object with a `path`')
    return {"path": value} if isinstance(value, list) else value


Tried = Annotated[
    list[
        Annotated[FailedAttempt, BeforeValidator(_as_attempt, json_schema_input_type=Steps | FailedAttempt)]
    ],
    Field(max_length=limits.TRIED, fail_fast=True),
]


JOB_FIELDS = ("job", "tried")
TEXT_FIELDS = ("text", "embedding", "text_features")
# Earlier versions left columns of these names out of an import.
NEWER_FIELDS = (*JOB_FIELDS, *TEXT_FIELDS, "gave_up", "baseline_trial")


class StepReport(Schema):
    name: Name
    success: bool | None = None
    latency_ms: Amount | None = None
    cost: Amount | None = None
    error: ErrorText | None = None


class Correction(Schema):
    """A field left out stays as it was; null removes it."""

    path: Steps | None = Field(None, description="What the run set out to do.")
    success: bool | None = Field(None, description="Required, unless `cancelled` or `gave_up`.")
    failed_step: FailedStep | None = Field(None, description="The step that ended the run.")
    steps: Annotated[list[StepReport], Field(max_length=limits.PATH_STEPS, fail_fast=True)] | None = Field(
        None, description="The steps that ran: a prefix of `path`."
    )
    done: Steps | None = Field(None, description="Steps carried over from an earlier attempt.")
    tried: Tried | None = Field(None, description="The attempts that had already failed on this job.")
    job: Name | None = Field(None, description="Groups a job's attempts.")
    reward: Share | None = Field(None, description="Quality, where success alone says too little.")
    cost: Amount | None = None
    latency_ms: Amount | None = None
    context: Context | None = None
    text: Text | None = None
    embedding: Embedding | None = None
    user: Name | None = None
    expert: bool | None = Field(None, description="This run is a demonstration.")
    cancelled: bool | None = Field(None, description="It was called off. A timeout is a failure instead.")
    gave_up: bool | None = Field(None, description="It failed because it was stopped for its poor chance.")
    at: Time | None = Field(None, description="When it ran; by default, now.")


class Outcome(Correction):
    """How one attempt went. What was said to get the decision need not be said again."""

    task: TaskName | None = None
    id: Name | None = Field(None, description="Unique in its task. It makes a retry harmless.")
    decision_id: DecisionId | None = None


class BaselineTrial(Schema):
    """How a job was put in its arm, which `mode` names."""

    id: Name = Field(description="Follows from the baseline's `paths` and `by`.")
    by: Literal["job", "user"]
    share: BaselineShare = Field(description="The chance that the job had of getting the baseline.")
    group: int = Field(ge=0, lt=GROUPS, description="The same for all of a job, or all of a user's jobs.")
    agreed: bool | None = Field(None, description="In a shadow: `would_choose` was the baseline's path.")


class OutcomeRecord(Outcome):
    """An outcome with what the service knows of it, as listed, exported and imported."""

    probability: float | None = Field(None, gt=0, le=1, description="The chance that its path was chosen.")
    learner: Name | None = Field(None, description="The learner that chose.")
    mode: Literal["learned", "pinned", "locked", "baseline"] | None = None
    narrowed: bool | None = Field(None, description="`candidates`, `avoid` or a block limited the choice.")
    recommended: Steps | None = Field(None, description="The decision's path, where the run took another.")
    blocked: Steps | None = Field(None, description="Its steps that were blocked when it ran.")
    text_features: StoredFeatures | None = Field(None, description="What was kept of `text` or `embedding`.")
    baseline_trial: BaselineTrial | None = None


class OutcomeFilter(BaseModel):
    user: Name | None = None
    job: Name | None = Field(None, description="Only the attempts of this job.")
    success: bool | None = None
    since: Time | None = Field(None, description="Only those whose `at` is this or later.")


class Receipt(BaseModel):
    accepted: int
    duplicates: int
    ids: list[str] = Field(description="One for each outcome sent, in order.")
