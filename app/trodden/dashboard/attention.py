"""What an admin should look at first."""

from collections.abc import Mapping
from typing import NamedTuple

from trodden.dashboard.formats import counted, duration, number, percent
from trodden.domain.fields import Json
from trodden.domain.lock import Lock
from trodden.runtime.suggestions import paths_lacking_outcomes
from trodden_learners.core.run import Path


class Concern(NamedTuple):
    # Lower is worse. Below 2, it harms runs now.
    rank: int
    title: str
    task: str
    # The path or step that it is about, if any.
    steps: Path | None
    detail: str
    # The task's tab that helps.
    tab: str = ""


def concerns_of(
    task: str, summary: Json, lock: Lock | None, suggested: Mapping[Path, int], blocked: frozenset[str]
) -> list[Concern]:
    """The worst first."""
    found = []
    if lock is not None and lock.k == 1 and (stopped := sorted(blocked.intersection(lock.path))):
        detail = "is blocked and on the locked path, so every recommendation is refused."
        found.append(Concern(0, "Blocked lock", task, (stopped[0],), detail))
    if lock is not None and summary["degraded"]:
        title = "Degraded lock" if lock.k == 1 else "Degraded pin"
        found.append(Concern(0, title, task, lock.path, "does clearly worse than it did."))
    for step, (calls, failures) in summary["failing"].items():
        if step not in blocked:
            detail = f"failed {failures} of its last {calls} calls."
            found.append(Concern(1, "Failing step", task, (step,), detail, "steps"))
    if (missed := summary["goal_missed"]) and (status := summary["goal_status"])["met"] is False:
        figures = {
            "min_success": f"success is {percent(status['success'])}",
            "max_p95_ms": f"p95 is {duration(status['p95_ms'])}",
            "max_cost": f"the mean cost is {number(status['cost'])}",
        }
        short = " and ".join(figures[part] for part in missed)
        detail = f"Over the last {counted(status['jobs'], 'job')}, {short}."
        found.append(Concern(2, "Goal missed", task, None, detail))
    if over := summary["over_budget"]:
        detail = (
            f"{counted(over, 'path')} {'fails' if over == 1 else 'fail'} more often than the budget allows."
        )
        found.append(Concern(2, "Over budget", task, None, detail))
    answered = {tuple(path): times for path, times in summary["answered"]} if suggested else {}
    if lacking := paths_lacking_outcomes(suggested, answered):
        path = max(lacking, key=suggested.__getitem__)
        detail = f"has {counted(answered.get(path, 0), 'outcome')} for {suggested[path]:,} recommendations."
        more = f" So it is with {counted(len(lacking) - 1, 'other path')}." if lacking[1:] else ""
        found.append(Concern(3, "Outcomes missing", task, path, detail + more))
    return found
