"""A request for advice, and its answer."""

from typing import Annotated

from pydantic import BaseModel, Field

from trodden.domain import limits
from trodden.domain.fields import Context, Interval, Name, Schema, TaskName
from trodden.domain.outcome import StepReport
from trodden.domain.text import Embedding, Text


class RunSoFar(Schema):
    task: TaskName
    steps: Annotated[list[StepReport], Field(max_length=limits.HISTORY, fail_fast=True)] | None = Field(
        None, description="The run so far, failures and repeats included."
    )
    tools: Annotated[list[Name], Field(max_length=limits.TOOLS, fail_fast=True)] | None = Field(
        None, description="The steps to choose among; by default, those that the task's runs have taken."
    )
    context: Context | None = None
    text: Text | None = None
    embedding: Embedding | None = None
    user: Name | None = None


class NextOption(BaseModel):
    step: str | None
    probability: float = Field(description="Its chance in the draw.")
    usual: float = Field(description="How often successful runs did it from such a state.")
    success: Interval = Field(description="Of the run, if it is taken.")


class NextStep(BaseModel):
    step: str | None = Field(description="Drawn from the options. Null means finish now.")
    options: list[NextOption] = Field(description="The likeliest first.")
    success: Interval = Field(description="The chance that a run like this one ends well.")
    give_up: bool = Field(description="That chance is clearly under the task's `give_up_below`.")
    why: str
    warnings: list[str]
