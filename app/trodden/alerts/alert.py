"""An alert, its kinds, and how it reads."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

import orjson

from trodden.domain.fields import Json
from trodden.domain.times import iso, iso_or_none
from trodden_learners.core.run import Path

Kind = Literal[
    "no_eligible_path",
    "degraded_lock",
    "failing_step",
    "failing_path",
    "losing_to_baseline",
    "goal_missed",
    "missing_outcomes",
]
State = Literal["open", "resolved"]
Resolution = Literal["recovered", "blocked", "dismissed", "cleared"]

# The worst first.
TITLES: dict[Kind, str] = {
    "no_eligible_path": "No eligible path",
    "degraded_lock": "Degraded lock",
    "failing_step": "Failing step",
    "failing_path": "Failing path",
    "losing_to_baseline": "Losing to baseline",
    "goal_missed": "Goal missed",
    "missing_outcomes": "Outcomes missing",
}
ENDINGS: dict[Resolution, str] = {
    "recovered": "was seen to work again",
    "blocked": "was blocked",
    "dismissed": "was dismissed by an admin",
    "cleared": "no longer holds",
}
# Each step and path has its own. Of any other kind, a task has one at a time.
FAILURES = ("failing_step", "failing_path")
TASKS_NAMED, STEPS_NAMED = 5, 8


class Finding(NamedTuple):
    """It holds no user's name, context or error text."""

    kind: Kind
    # Follows the name of the step or path, if there is one. It names nothing itself.
    detail: str
    step: str | None = None
    path: Path | None = None
    # The figures by which its end is judged.
    basis: Sequence[float] = ()

    @property
    def about(self) -> str | Path | None:
        return self.path if self.step is None else self.step

    @property
    def subject(self) -> str:
        return _digest(self.kind, self.about if self.kind in FAILURES else None)

    def incident(self, task: str) -> str:
        """Shared by the alerts of one tool or one failing path, in whichever task."""
        is_shared = self.step is not None or self.kind in FAILURES
        return _digest(self.kind, is_shared, self.about if is_shared else task)


class Alert(NamedTuple):
    number: int
    id: str
    task_id: int
    task: str
    incident: str
    finding: Finding
    # Where the task's log ended when it last changed.
    seq: int
    since: float
    resolved_at: float | None
    resolution: Resolution | None
    # Whether its cause is still there, as that of a dismissed alert may be.
    standing: bool

    @property
    def state(self) -> State:
        return "open" if self.resolution is None else "resolved"

    def show(self) -> Json:
        finding = self.finding
        return {
            "id": self.id,
            "kind": finding.kind,
            "task": self.task,
            "step": finding.step,
            "path": None if finding.path is None else list(finding.path),
            "state": self.state,
            "since": iso(self.since),
            "text": text_of([self], repr),
            "incident": self.incident,
            "resolved_at": iso_or_none(self.resolved_at),
            "resolution": self.resolution,
        }


def incidents(alerts: Iterable[Alert]) -> list[list[Alert]]:
    """The worst kinds first, and within a kind the newest. Each has its oldest alert first."""
    grouped: dict[str, list[Alert]] = {}
    for alert in sorted(alerts, key=lambda alert: alert.number):
        grouped.setdefault(alert.incident, []).append(alert)
    return sorted(grouped.values(), key=lambda own: (list(TITLES).index(own[0].finding.kind), -own[0].number))


def text_of(alerts: Sequence[Alert], quote: Callable[[str], str]) -> str:
    """For alerts of one incident and in one state. Every name goes through `quote`."""
    first, tasks = alerts[0], list(dict.fromkeys(alert.task for alert in alerts))
    finding, where = first.finding, _listed(tasks, TASKS_NAMED, ", ", quote)
    if tasks[1:]:
        where = f"{len(tasks):,} tasks ({where})"
    steps = [finding.about] if isinstance(finding.about, str) else finding.about
    name = "" if steps is None else (_listed(steps, STEPS_NAMED, " › ", quote) or "the empty path") + " "
    heading = f"{TITLES[finding.kind]} in {where}"
    if first.resolution is None:
        return f"{heading}: {f'in {quote(first.task)}, ' if tasks[1:] else ''}{name}{finding.detail}"
    if first.resolution in ("recovered", "blocked"):
        return f"Resolved. {heading}: {name}{ENDINGS[first.resolution]}."
    return f"Resolved. {heading}: the alert {name and f'on {name}'}{ENDINGS[first.resolution]}."


def _listed(names: Sequence[str], most: int, between: str, quote: Callable[[str], str]) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return between.join(map(quote, names[:most])) + more


def _digest(*parts: object) -> str:
    return hashlib.blake2b(orjson.dumps(parts), digest_size=12).hexdigest()
