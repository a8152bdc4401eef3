"""The shapes of what the link routes answer."""

from typing import Literal

from pydantic import BaseModel, Field

RADIUS = "The spectral radius of the weights: under 1, and 0 without a ring."


class LinkView(BaseModel):
    task: str = Field(description="The listener.")
    learns_from: str
    trust: float = Field(description="From 0 to 1: how well the neighbour has predicted the listener's runs.")
    weight: float = Field(description="Trust, scaled so that a task's weights add up to 0.95 at most.")
    judged_on: int = Field(description="How many of the listener's runs the trust rests on.")
    missing: bool = Field(description="The neighbour was deleted.")
    unused: Literal["learner", "no_runs", "no_shared_step"] | None = Field(
        description="Why the link sways nothing: the listener's learner is not `auto`, or neither the "
        "neighbour nor a task heard through it has any runs, or has run one of the listener's steps."
    )


class SourceView(BaseModel):
    task: str
    via: list[str] = Field(description="The tasks in between, on the most trusted route.")
    trust: float = Field(description="Over that whole route.")
    runs: int = Field(description="How many runs it has learned from.")


class TaskLinks(BaseModel):
    task: str
    links: list[LinkView]
    hears: list[SourceView] = Field(description="Every task that its links lead to, the most trusted first.")
    listeners: list[str] = Field(description="The first 200 tasks that link to this one.")
    radius: float = Field(description=f"{RADIUS} Over this task and those that it hears.")


class LinkGraph(BaseModel):
    tasks: list[str]
    links: list[LinkView]
    radius: float = Field(description=RADIUS)
    next: str | None = Field(description="With more than 200 listeners: pass it as `after` for the others.")
