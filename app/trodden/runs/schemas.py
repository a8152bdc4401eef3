"""What callers send about a run, and what they get back."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from trodden.domain.distil.facts import Fact
from trodden.domain.fields import Amount, Context, Name, Schema, Share, TaskName, check_text
from trodden.domain.settings import LearnerName

DAY = 86_400
RUN_ID = r"^[A-Za-z0-9][A-Za-z0-9_.:-]{0,99}$"
MAX_GOAL, MAX_INVARIANT, MAX_INVARIANTS, MAX_THOUGHT, MAX_SUMMARY = 20_000, 2000, 100, 100_000, 2000

Status = Literal["open", "succeeded", "failed", "cancelled", "expired"]


def _check_words(text: str) -> str:
    if not text.strip():
        raise ValueError("it cannot be blank")
    return check_text(text)


_Words = AfterValidator(_check_words)
_RETRY = "Unique in the run. It makes a retry harmless."


class NewRun(Schema):
    task: TaskName
    goal: Annotated[str, Field(max_length=MAX_GOAL), _Words] | None = Field(
        None, description="By default, the task's name."
    )
    invariants: (
        Annotated[
            list[Annotated[str, Field(max_length=MAX_INVARIANT), _Words]],
            Field(max_length=MAX_INVARIANTS, fail_fast=True),
        ]
        | None
    ) = Field(None, description="Rules that must hold throughout.")
    context: Context | None = None
    user: Name | None = None
    learner: LearnerName | None = Field(None, description="By default, the task's own.")
    id: Annotated[str, Field(pattern=RUN_ID)] | None = Field(
        None, description="The run's id, unique across tasks. It makes a retry harmless."
    )
    max_tries: int = Field(5, ge=1, le=100, description="A step that fails this often is not named again.")
    idle_seconds: float = Field(DAY, gt=0, le=7 * DAY, description="It expires after so long without a call.")


class NewStep(Schema):
    step: Name | None = Field(None, description="The step that ran; by default, the one that was named.")
    success: bool | None = Field(None, description="By default, whether `exit_code` is 0.")
    exit_code: int | None = Field(None, ge=-(2**31), lt=2**32)
    stdout: str | None = Field(None, description="Distilled, and never stored.")
    stderr: str | None = Field(None, description="Distilled, and never stored.")
    thought: Annotated[str, Field(max_length=MAX_THOUGHT)] | None = Field(
        None, description="Why the agent ran it: its hypothesis."
    )
    cost: Amount | None = None
    latency_ms: Amount | None = None
    id: Name | None = Field(None, description=_RETRY)


class NewMilestone(Schema):
    summary: Annotated[str, Field(max_length=MAX_SUMMARY), _Words] = Field(
        description="What has been verified."
    )
    id: Name | None = Field(None, description=_RETRY)


class Verdict(Schema):
    success: bool | None = Field(None, description="Required, unless `cancelled`.")
    reward: Share | None = None
    cancelled: bool | None = Field(
        None, description="The caller gave up, so the last attempt teaches nothing."
    )


class Direction(BaseModel):
    next: str | None = Field(description="The step to run; null when no step is left.")
    path: list[str] = Field(description="The path being followed.")
    done: int = Field(description="How many of its steps have worked.")
    complete: bool = Field(description="The whole path has worked. False with no `next` is a dead end.")
    advised: bool = Field(
        description="It follows no path, so `path` and `done` have the steps taken, failures too."
    )
    why: str


class RunHeadline(BaseModel):
    id: str
    task: str
    goal: str
    status: Status
    next: str | None
    stuck: bool
    steps: int
    milestones: int
    started_at: str
    updated_at: str


class RunView(Direction, RunHeadline):
    invariants: list[str]
    context: dict[str, str | bool | int | float]
    user: str | None
    ids: list[str] = Field(description="The outcomes that its attempts have become.")
    hash: str = Field(description="The head of the milestone chain.")
    expires_at: str | None
    warnings: list[str]


class StepRecord(BaseModel):
    number: int
    at: str
    step: str
    success: bool
    aside: bool = Field(description="It was no step of an allowed path here, so the route is as it was.")
    thought: str | None
    fact: Fact
    raw_tokens: int
    egi: float = Field(description="The thought's overlap with the last three failed hypotheses.")
    flushed: bool = Field(description="The hypotheses were flushed.")
    stuck: bool = Field(description="Thoughts or errors have gone round for three turns running.")
    next: str | None
    why: str


class StepAnswer(Direction, StepRecord):
    pass


class Milestone(BaseModel):
    number: int
    at: str
    summary: str
    previous: str
    hash: str = Field(description="SHA-256 of `previous`, `number`, `at` and `summary`, joined by newlines.")


class Verification(BaseModel):
    valid: bool
    milestones: int
    hash: str = Field(description="The head of the chain.")
    fault: str | None = Field(description="The first thing that does not agree.")


class Metrics(BaseModel):
    csr: float = Field(description="Tokens of goal, invariants and reasoning ÷ all tokens.")
    tool_to_thought: float = Field(description="Tool tokens ÷ reasoning tokens (at least 1).")
    egi: float = Field(description="Of the last step.")
    compaction_loss: float = Field(description="The share of the last error's landmarks that the text lacks.")
    gte: float = Field(description="The share of the raw tokens received that is not in the text.")
    tokens: int
    tool_tokens: int
    reasoning_tokens: int
    raw_tokens: int


class CompiledContext(BaseModel):
    text: str
    tokens: int
    budget: int
    left_out: int = Field(description="The lines that the budget had no room for.")
    token_rule: str
    metrics: Metrics


class Ending(BaseModel):
    id: str
    status: Status
    ids: list[str] = Field(description="The outcome of each attempt, in order.")
    warnings: list[str]
