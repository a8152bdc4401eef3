"""A task's settings: what a caller may send, and what they mean once stored."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue, ValidationError, WithJsonSchema

from trodden.domain import limits
from trodden.domain.errors import from_faults, invalid
from trodden.domain.fields import FEW_STEPS_IN_ALL, Amount, Json, Name, Reason, Schema, Share, Steps, TaskName
from trodden.domain.outcome import BaselineShare
from trodden_learners.advice.model import GIVE_UP_BELOW
from trodden_learners.core.automaton import TooIntricate
from trodden_learners.core.baseline import DEFAULT_SHARE, Baseline
from trodden_learners.core.goal import Goal
from trodden_learners.core.learner import Params
from trodden_learners.core.memo import cached_property
from trodden_learners.core.run import path_of
from trodden_learners.core.space import PathSpace, listed
from trodden_learners.core.traffic import DEFAULT_WINDOW, MAX_WINDOW
from trodden_learners.registry import LEARNERS, OBSERVERS
from trodden_learners.transfer.network import MAX_LINKS

DECLARATIONS = ("paths", "stages", "graph")
# What an orchestrator may change.
PATH_SETTINGS = frozenset({*DECLARATIONS, "compose"})
DEFAULTS: Json = {
    "paths": None,
    "stages": None,
    "graph": None,
    "compose": False,
    "learner": "auto",
    "params": {},
    "attempts": 1,
    "goal": None,
    "expected_costs": None,
    "baseline": None,
    "max_new_share": None,
    "cost_weight": 0.0,
    "latency_weight": 0.0,
    "k_window": DEFAULT_WINDOW,
    "learning_weight": 1.0,
    "auto_lock_at": None,
    "fragility_budget": None,
    "give_up_below": GIVE_UP_BELOW,
    "links": [],
    "keep_text": False,
    "retain_days": None,
}


def check_learner(name: str) -> str:
    # In a query string, a plus arrives as a space.
    name = name.replace(" ", "+")
    if name not in LEARNERS:
        raise ValueError(f"unknown learner; choose one of {', '.join(LEARNERS)}")
    return name


LearnerName = Annotated[str, AfterValidator(check_learner), WithJsonSchema({"enum": list(LEARNERS)})]
Names = Annotated[list[Name], Field(max_length=limits.EDGES, fail_fast=True)]
Stage = Annotated[list[Name | None], Field(min_length=1, max_length=limits.STAGE_CHOICES, fail_fast=True)]
Attempts = Annotated[int, Field(ge=1, le=limits.ATTEMPTS)]
Weight = Annotated[float, Field(ge=0, le=1e6)]


class Graph(Schema):
    start: Names = Field(min_length=1)
    edges: dict[Name, Names] = Field(max_length=limits.EDGES)
    end: Names = Field(min_length=1)
    max_steps: int | None = Field(
        None, ge=1, le=limits.PATH_STEPS, description="The longest path, which bounds cycles."
    )


class GoalChange(Schema):
    """It holds over the task's jobs as a whole. Where its parts conflict, latency and cost hold first."""

    min_success: float | None = Field(None, gt=0, le=1, description="Spend as little as meets this.")
    max_p95_ms: float | None = Field(None, gt=0, le=limits.AMOUNT)
    max_cost: float | None = Field(None, gt=0, le=limits.AMOUNT, description="A mean for each job.")


class BaselineChange(Schema):
    """What was done before Trodden. Some jobs keep getting it, so that the gain can be measured."""

    paths: list[Steps] = Field(
        min_length=1, max_length=limits.ATTEMPTS, description="A fixed order of attempts."
    )
    share: BaselineShare | None = Field(
        None, description=f"Of jobs that get it; {DEFAULT_SHARE} by default. At 1, Trodden is a shadow."
    )
    by: Literal["job", "user"] | None = Field(None, description="What is put in an arm; by default, a job.")
    max_loss: float | None = Field(
        None, gt=0, le=1, description="How far success so far may fall behind the baseline's."
    )


class TaskChange(Schema):
    """A field left out stays as it is; null resets it. A new declaration replaces the old."""

    paths: (
        Annotated[
            list[Steps],
            Field(min_length=1, max_length=limits.DECLARED_PATHS, fail_fast=True),
            FEW_STEPS_IN_ALL,
        ]
        | None
    ) = None
    stages: (
        Annotated[list[Stage], Field(min_length=1, max_length=limits.PATH_STEPS, fail_fast=True)] | None
    ) = None
    graph: Graph | None = None
    compose: bool | None = Field(None, description="With no declaration, also try new paths of seen moves.")
    learner: LearnerName | None = None
    params: dict[Name, JsonValue] | None = Field(None, max_length=100, description="See GET /v1/learners.")
    attempts: Attempts | None = Field(None, description="How many attempts a job may have.")
    goal: GoalChange | None = None
    expected_costs: dict[Name, Amount] | None = Field(
        None,
        max_length=limits.EDGES,
        description="A first guess at each step's cost, which outcomes correct.",
    )
    baseline: BaselineChange | None = None
    max_new_share: float | None = Field(
        None, gt=0, le=1, description="The most that paths not yet proven may get of the recommendations."
    )
    cost_weight: Weight | None = Field(None, description="Value lost for each unit of cost.")
    latency_weight: Weight | None = Field(None, description="Value lost for each second.")
    k_window: int | None = Field(None, ge=1, le=MAX_WINDOW, description="How many outcomes K looks back.")
    learning_weight: Weight | None = Field(None, description="How strongly K boosts a path.")
    auto_lock_at: float | None = Field(None, gt=0, le=1, description="The K at which a path locks itself.")
    fragility_budget: Share | None = Field(None, description="The highest acceptable chance of failure.")
    give_up_below: Share | None = Field(
        None, description="An open-ended run is told to give up once its chance is clearly under this."
    )
    links: Annotated[list[TaskName], Field(max_length=MAX_LINKS, fail_fast=True)] | None = Field(
        None, description="The tasks that this one learns from."
    )
    keep_text: bool | None = Field(
        None, description="Store each request's words, and not only their features."
    )
    retain_days: float | None = Field(
        None,
        gt=0,
        le=limits.RETAIN_DAYS,
        description="Older outcomes are removed, and what they taught is kept. By default, the server's.",
    )
    reason: Reason | None = Field(None, description="For the audit list.")

    @property
    def effort(self) -> int:
        """Building the declaration is about as much work as reading so many bytes."""
        if self.graph is not None:
            return (
                10
                * sum(map(len, self.graph.edges.values()))
                * (self.graph.max_steps or len(self.graph.edges))
            )
        steps = sum(map(len, self.paths or self.stages or ()))
        return 10 * steps * (len(self.stages) if self.stages else 1)

    def changes(self) -> Json:
        changes = self.model_dump(exclude_unset=True, exclude={"reason"})
        declared = [kind for kind in DECLARATIONS if changes.get(kind) is not None]
        if len(declared) > 1:
            raise invalid(declared[1], f"send one declaration, not both {declared[0]} and {declared[1]}")
        if self.links is not None:
            changes["links"] = list(dict.fromkeys(self.links)) or None
        if self.goal is not None:
            changes["goal"] = self.goal.model_dump(exclude_none=True) or None
        if self.baseline is not None:
            given = self.baseline.model_dump(exclude_none=True)
            changes["baseline"] = {"paths": given["paths"], "share": DEFAULT_SHARE, "by": "job"} | given
        if self.graph is not None:
            if sum(map(len, self.graph.edges.values())) > limits.EDGES:
                raise invalid("graph.edges", f"a graph has at most {limits.EDGES:,} edges")
            changes["graph"] = self.graph.model_dump(exclude_none=True)
        return dict.fromkeys(DECLARATIONS) | changes if declared else changes


class Settings:
    """Never changed in place, so what is worked out from them can be kept."""

    def __init__(self, stored: Json) -> None:
        # Only what was set, so that a default is not frozen into the task.
        self.stored = stored
        self.all = DEFAULTS | stored
        self.compose: bool = self.all["compose"]
        self.learner: str = self.all["learner"]
        self.attempts: int = self.all["attempts"]
        self.goal = Goal(**self.all["goal"]) if self.all["goal"] else None
        self.expected_costs: dict[str, float] = self.all["expected_costs"] or {}
        given = self.all["baseline"]
        self.baseline = Baseline(**given | {"paths": tuple(map(path_of, given["paths"]))}) if given else None
        self.max_new_share: float | None = self.all["max_new_share"]
        self.cost_weight: float = self.all["cost_weight"]
        self.latency_weight: float = self.all["latency_weight"]
        self.weights = self.cost_weight, self.latency_weight
        self.k_window: int = self.all["k_window"]
        self.learning_weight: float = self.all["learning_weight"]
        self.auto_lock_at: float | None = self.all["auto_lock_at"]
        self.fragility_budget: float | None = self.all["fragility_budget"]
        self.give_up_below: float = self.all["give_up_below"]
        self.links: list[str] = self.all["links"]
        self.keep_text: bool = self.all["keep_text"]

    def changed(self, changes: Json) -> "Settings":
        """The settings after these changes, checked as a whole."""
        settings = Settings(
            {key: value for key, value in (self.stored | changes).items() if value is not None}
        )
        # Params left over from another learner may be sent back as they were read.
        is_kept = settings.learner == self.learner and settings.all["params"] == self.all["params"]
        if changes.get("params") and not is_kept:
            params_type = LEARNERS[settings.learner].params_type
            try:
                params_type.model_validate(changes["params"])
            except ValidationError as error:
                faults = [{**fault, "loc": ("params", *fault["loc"])} for fault in error.errors()]
                problem = from_faults(faults, params_type.model_fields)
                problem.detail += (
                    f" ({settings.learner} takes: {', '.join(params_type.model_fields) or 'none'})"
                )
                raise problem from None
        return settings

    @cached_property
    def declared(self) -> PathSpace | None:
        if paths := self.all["paths"]:
            return listed(map(path_of, paths))
        if stages := self.all["stages"]:
            return PathSpace.of_stages(stages)
        if graph := self.all["graph"]:
            return PathSpace.of_graph(**graph)
        return None

    @cached_property
    def declared_steps(self) -> dict[str, None]:
        """Read off the declaration, which is far less work than building its space."""
        lists, graph = self.all["paths"] or self.all["stages"] or (), self.all["graph"]
        if graph:
            lists = [graph["start"], *graph["edges"].values()]
        return {step: None for steps in lists for step in steps if step is not None}

    @property
    def nbytes(self) -> int:
        """The declaration as it was sent, the tables of its steps, and its space if that has been built."""
        graph, space = self.all["graph"], vars(self).get("declared")
        lists = self.all["paths"] or self.all["stages"] or (graph["edges"].values() if graph else ())
        return sum(80 + 110 * len(names) for names in lists) + (space.nbytes if space else 0)

    def params_for(self, learner: str) -> Params:
        """`params` are for the task's own learner. After a change of learner, those that fit still apply."""
        params_type = OBSERVERS[learner].params_type
        given: dict[str, Any] = self.all["params"] if learner == self.learner else {}
        try:
            return params_type.model_validate(
                {k: v for k, v in given.items() if k in params_type.model_fields}
            )
        except ValidationError:
            return params_type()

    def in_effect(self) -> Json:
        """What was set, without params left over from another learner, which a PUT would refuse."""
        if "params" not in self.stored:
            return self.stored
        used = self.params_for(self.learner).model_fields_set
        return self.stored | {
            "params": {key: value for key, value in self.stored["params"].items() if key in used}
        }


def checked_declaration(changes: Json) -> PathSpace:
    """Of changes that declare paths, stages or a graph."""
    kind = next(kind for kind in DECLARATIONS if changes.get(kind) is not None)
    try:
        declared = Settings({kind: changes[kind]}).declared
    except TooIntricate as error:
        raise invalid(
            kind, f"too intricate to search ({error}). Declare fewer choices, or lower max_steps."
        ) from None
    if declared is None or not declared.size:
        raise invalid(kind, "no path leads from a start to an end. Check the edges and max_steps.")
    return declared
