"""A run as it is stored. Fields may be added, with defaults; none may change its meaning."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from trodden.domain.fields import Json
from trodden.runs.schemas import DAY, Status, Verdict
from trodden.runs.working import Working

KEPT_SECONDS = 7 * DAY
# How long a worker has to report an attempt that it closed, before another does.
REPORTING_SECONDS = 5
MAX_FAILED_STEPS = 200


class Brief(BaseModel):
    """What never changes."""

    id: str
    task: str
    goal: str
    invariants: list[str]
    context: dict[str, Any]
    user: str | None
    learner: str | None
    max_tries: int
    idle_seconds: float
    started_at: float
    # Of the request that started it.
    digest: str


class Route(BaseModel):
    path: list[str] = []
    position: int = 0
    # Nothing allowed leads on from here.
    dead_end: bool = False
    # At a dead end, `path` is cut to what is done. These are the steps that were cut.
    unreached: list[str] = []
    why: str = ""
    # For each step, its failures since it last worked.
    failures: dict[str, int] = {}
    # It follows no path. `path` is then the steps taken, failures included, and the one named next.
    advised: bool = False
    gave_up: bool = False
    # While it was advised: its chance before each step, as [mean, low, high].
    chances: list[list[float]] = []

    def note(self, step: str, success: bool) -> None:
        tries = self.failures.pop(step, 0) + 1
        if not success:
            self.failures[step] = tries
        if len(self.failures) > MAX_FAILED_STEPS:
            del self.failures[next(iter(self.failures))]

    @property
    def done(self) -> list[str]:
        return self.path[: self.position]

    @property
    def rest(self) -> list[str]:
        return self.path[self.position :]

    @property
    def next(self) -> str | None:
        return self.path[self.position] if self.position < len(self.path) else None

    @property
    def complete(self) -> bool:
        return self.next is None and not self.dead_end


class Attempt(BaseModel):
    """The steps that no outcome has counted yet."""

    decision_id: str | None = None
    carried: list[str] = []
    steps: list[Json] = []
    strayed: bool = False


class State(BaseModel):
    status: Status = "open"
    updated_at: float
    route: Route = Route()
    attempt: Attempt = Attempt()
    # The latest attempts that failed, as an outcome's `tried` has them.
    tried: list[Json] = []
    working: Working = Working()
    steps: int = 0
    raw_tokens: int = 0
    # Digests of the calls that would be retries, if they came next without an id.
    last_advance: str | None = None
    last_milestone: str | None = None
    milestones: int = 0
    recent_milestones: list[str] = []
    head: str
    outcomes: int = 0
    # Outcomes that were committed here, and are not yet known to be in the task's log.
    owed: list[Json] = []
    # Why the log would not take an outcome, by its id.
    refused: dict[str, str] = {}
    verdict: Verdict | None = None


@dataclass(slots=True)
class GuidedRun:
    brief: Brief
    state: State
    number: int = 0
    version: int = 0

    @property
    def expires_at(self) -> float | None:
        return self.state.updated_at + self.brief.idle_seconds if self.state.status == "open" else None

    @property
    def due_at(self) -> float:
        if self.state.owed:
            return self.state.updated_at + REPORTING_SECONDS
        return self.expires_at or self.state.updated_at + KEPT_SECONDS

    @property
    def job(self) -> str:
        # With the time, since a caller may use a run's id again once that run has been removed.
        return f"{self.brief.id}.{int(self.brief.started_at * 1000):x}"

    def outcome_id(self, number: int) -> str:
        return f"{self.job}.{number}"

    @property
    def outcome_ids(self) -> list[str]:
        ids = map(self.outcome_id, range(1, self.state.outcomes + 1))
        return [outcome_id for outcome_id in ids if outcome_id not in self.state.refused]
