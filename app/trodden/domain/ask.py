"""A request for a recommendation."""

from functools import cached_property
from typing import Annotated

from pydantic import Field

from trodden.domain import limits
from trodden.domain.fields import FEW_STEPS_IN_ALL, Context, Json, Name, Schema, Steps, TaskName
from trodden.domain.outcome import Tried
from trodden.domain.reading import settled_attempts
from trodden.domain.settings import Attempts, LearnerName
from trodden.domain.text import Embedding, Text


class Ask(Schema):
    task: TaskName
    learner: LearnerName | None = Field(None, description="By default, the task's own.")
    user: Name | None = None
    context: Context | None = None
    text: Text | None = None
    embedding: Embedding | None = None
    done: Steps | None = Field(None, description="The steps that have already succeeded.")
    tried: Tried | None = Field(None, description="The attempts that have failed on this job, in order.")
    attempts: Attempts | None = Field(None, description="How many the job may have; by default, the task's.")
    job: Name | None = Field(None, description="Groups a job's attempts.")
    avoid: Annotated[list[Name], Field(max_length=limits.AVOID, fail_fast=True)] | None = Field(
        None, description="Steps banned from the rest of the path."
    )
    candidates: (
        Annotated[
            list[Steps], Field(min_length=1, max_length=limits.CANDIDATES, fail_fast=True), FEW_STEPS_IN_ALL
        ]
        | None
    ) = Field(None, description="The paths to choose among, for this call alone.")

    @cached_property
    def carried(self) -> Json:
        """What the decision id takes to the outcome, beside the path and its context."""
        carried: Json = {} if self.job is None else {"job": self.job}
        if self.tried:
            carried["tried"] = settled_attempts([each.model_dump(exclude_none=True) for each in self.tried])
        return carried
