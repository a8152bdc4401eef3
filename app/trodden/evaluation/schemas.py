"""What to evaluate, and the report."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, WithJsonSchema

from trodden.domain.fields import Interval, Schema, Steps
from trodden.domain.path_text import SEPARATOR, path_from_text
from trodden.domain.settings import check_learner
from trodden_learners.registry import LEARNERS

# Not a learner, but the yardstick of choosing at random.
UNIFORM = "uniform"
DEFAULT_PATHS, MAX_PATHS = 10, 1000

Contestant = Annotated[
    str,
    AfterValidator(lambda name: name if name == UNIFORM else check_learner(name)),
    WithJsonSchema({"enum": [*LEARNERS, UNIFORM]}),
]


def _spelt_out(path: object) -> object:
    """A lone name is refused, since `["fetch", "parse"]` is more likely one path than two."""
    return path_from_text(path) if isinstance(path, str) and SEPARATOR.search(path) else path


Rival = Annotated[Steps, BeforeValidator(_spelt_out, json_schema_input_type=Steps | str)]


class EvaluationRequest(Schema):
    """With neither field: every learner, random choice, and the ten most run paths."""

    learners: Annotated[list[Contestant], Field(max_length=100, fail_fast=True)] | None = None
    paths: Annotated[list[Rival], Field(max_length=MAX_PATHS, fail_fast=True)] | None = Field(
        None, description="Each is a list of steps, or text such as `fetch > parse`."
    )


class Weights(BaseModel):
    effective_runs: float
    mean: float = Field(description="Near 1 if the log gave a chance to all that this would have done.")
    largest: float


class Gain(BaseModel):
    """What the logged runs earned beyond this, in total."""

    value: Interval
    successes: Interval
    cost_saved: Interval | None


class Item(BaseModel):
    learner: str | None = Field(None, description="An item has this or `path`.")
    path: list[str] | None = None
    times_run: int | None = Field(None, description="Of a path: as a whole first attempt.")
    hindsight: bool | None = Field(None, description="Of a path: it did best, which only the log has shown.")
    value: Interval | None = Field(description="For each run. Null where the evidence is too thin.")
    success: Interval | None
    cost: Interval | None
    gain: Gain | None
    method: Literal["doubly_robust", "model"] | None = Field(description="What `value` rests on.")
    effective_runs: float = Field(description="As many plain runs would leave the same doubt.")
    runs: int = Field(description="The logged runs that it was scored on.")
    verdict: str
    remedy: str | None = Field(description="Where the evidence is thin: how to get more.")
    ips: Interval | None
    snips: Interval | None
    dr: Interval | None
    weights: Weights


class Earned(BaseModel):
    value: float
    success: float
    cost: float | None


class Report(BaseModel):
    task: str
    items: list[Item] = Field(description="The learners and then the paths, in the order asked.")
    logged: Earned | None = Field(description="The mean of the runs that have a probability.")
    runs: int = Field(description="Whole runs that have a probability.")
    skipped: int = Field(description="Outcomes with no probability.")
    unscored: int = Field(
        description="Outcomes with one that were cancelled, resumed, blocked or later attempts."
    )
    later_attempts: int = Field(description="Outcomes with `tried`. Only first attempts are scored.")
    locked: int = Field(description="Those of `runs` that were made under a full lock.")
    warnings: list[str]
