"""A goal in the user's words, and what the track record says of it."""

import math
import re
from collections.abc import Mapping

from starlette.datastructures import QueryParams

from trodden.dashboard.charts.frontier import frontier_chart
from trodden.dashboard.formats import number
from trodden.dashboard.forms import number_of, text_in
from trodden.domain.errors import invalid
from trodden.domain.fields import Json
from trodden.state.summary import summarise
from trodden.state.task_state import TaskState
from trodden.tasks.frontier import choices_of
from trodden_learners.core.goal import Goal
from trodden_learners.core.run import Path
from trodden_learners.models.goal_control import LEAST_JOBS, GoalControl, Status

_MILLISECONDS = {
    "ms": 1,
    "s": 1000,
    "sec": 1000,
    "second": 1000,
    "min": 60_000,
    "minute": 60_000,
    "h": 3_600_000,
}


def _amount_and_unit(text: str) -> tuple[float, str]:
    digits = text.rstrip("%abcdefghijklmnopqrstuvwxyz")
    return number_of(digits), text[len(digits) :]


def share_in(form: QueryParams, name: str) -> float | None:
    """It takes 90%, 90 and 0.9 as the same."""
    if (text := text_in(form, name)) is None:
        return None
    amount, unit = _amount_and_unit(text)
    share = round(amount / 100, 12) if unit or amount > 1 else amount
    if unit not in ("", "%") or not 0 < share <= 1:
        raise invalid(name, "should be a share above 0% and up to 100%, such as 90%")
    return share


def milliseconds_in(form: QueryParams, name: str) -> float | None:
    if (text := text_in(form, name)) is None:
        return None
    amount, unit = _amount_and_unit(text.lower())
    size = _MILLISECONDS.get(re.sub(r"(?<=..)s$", "", unit))
    if size is None or not 0 < amount < math.inf:
        raise invalid(name, "should be a time with its unit, such as 2 s or 800 ms")
    return round(amount * size, 6)


def share_text(share: float) -> str:
    """Unrounded, as is `time_text`, since a field shows it."""
    return f"{share * 100:.12g}%"


def time_text(milliseconds: float) -> str:
    return f"{milliseconds / 1000:.12g} s" if milliseconds >= 1000 else f"{milliseconds:.12g} ms"


def _asked(goal: Goal) -> list[str]:
    """What stands under the success, the p95 and the cost."""
    return [
        f"at least {share_text(goal.min_success)}" if goal.min_success else "as high as it can be",
        f"at most {time_text(goal.max_p95_ms)}" if goal.max_p95_ms else "no limit",
        f"at most {number(goal.max_cost)}" if goal.max_cost else "for each job",
    ]


def goal_words(goal: Goal) -> str:
    limits = [
        *([f"p95 within {time_text(goal.max_p95_ms)}"] if goal.max_p95_ms else []),
        *([f"the mean cost within {number(goal.max_cost)}"] if goal.max_cost else []),
    ]
    if goal.min_success is None:
        return f"The best that keeps {' and '.join(limits)}."
    *others, last = [f"success at {share_text(goal.min_success)} or more", *limits]
    return f"The cheapest that keeps {', '.join(others)}{' and ' if others else ''}{last}."


def goal_view(
    state: TaskState,
    goal: Goal | None,
    attempts: int,
    blocked: frozenset[str],
    named: Mapping[Path, tuple[str, str]],
) -> Json:
    """For `goal.html`. The goal and the attempts need not have been saved."""
    choices = choices_of(state, goal or Goal(), attempts, blocked)
    status = _standing(state)
    now = None if status.cost is None or status.success is None else (status.cost, status.success)
    view: Json = {
        "goal": goal,
        "status": status,
        "is_met": goal == state.settings.goal and status.met and status.jobs >= LEAST_JOBS,
        "attempts": attempts,
        "choices": choices,
        "named": named,
        "chart": frontier_chart(choices, goal or Goal(), now, named),
        "outlook": None,
        "unseen_fallback": False,
    }
    if goal is None:
        return view
    outlook = choices.outlook()
    view |= {"words": goal_words(goal), "asked": _asked(goal), "outlook": outlook}
    if mix := outlook.mix:
        shares = sorted(((share, choices.plans[at].paths) for at, share in mix.shares.items()), reverse=True)
        view |= {"success": choices.success_of(mix), "shares": shares}
        fallbacks = {path for _, paths in shares for path in paths[1:]}
        view["unseen_fallback"] = not fallbacks <= state.evidence.later.paths.keys()
    return view


def _standing(state: TaskState) -> Status:
    """Over the latest jobs, whether or not the task has a goal."""
    if status := summarise(state)["goal_status"]:
        return Status(**status)
    return GoalControl(Goal(), enumerate(state.recent.latest(), 1)).status()
