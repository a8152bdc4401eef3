"""A request for a recommendation."""

from typing import Annotated

from pydantic import Field

from trodden.domain import limits
from trodden.domain.fields import FEW_STEPS_IN_ALL, Context, Name, Schema, Steps, TaskName
from trodden.domain.settings import LearnerName


class Ask(Schema):
    task: TaskName
    learner: LearnerName | None = Field(None, description="By default, the task's own.")
    user: Name | None = None
    context: Context | None = None
    done: Steps | None = Field(None, description="The steps that have already succeeded.")
    avoid: Annotated[list[Name], Field(max_length=limits.AVOID, fail_fast=True)] | None = Field(
        None, description="Steps banned from the rest of the path."
    )
    candidates: (
        Annotated[
            list[Steps], Field(min_length=1, max_length=limits.CANDIDATES, fail_fast=True), FEW_STEPS_IN_ALL
        ]
        | None
    ) = Field(None, description="The paths to choose among, for this call alone.")
