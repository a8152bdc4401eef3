"""A task's settings, and deleting it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from trodden.config import Config
from trodden.dashboard.formats import as_json
from trodden.dashboard.forms import fingerprint, form_of, json_in, lines_in, number_in, text_in
from trodden.dashboard.goals import goal_view, milliseconds_in, share_in, share_text, time_text
from trodden.dashboard.pages import page_router, redirect, render_task
from trodden.dashboard.views.task import most_attempts, named_paths
from trodden.dashboard.visit import task_url
from trodden.domain import limits
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json, TaskName
from trodden.domain.settings import DECLARATIONS, DEFAULTS, TaskChange
from trodden.domain.validation import validate
from trodden.http.parts import provide
from trodden.http.roles import ADMINS, READERS, caller_of
from trodden.runtime.global_state import GlobalState
from trodden.runtime.task_cache import TaskCache
from trodden.state.task_state import TaskState
from trodden.tasks.changes import TaskEditor
from trodden.tasks.views import listed_paths
from trodden_learners.core.baseline import DEFAULT_SHARE
from trodden_learners.core.goal import Goal
from trodden_learners.registry import LEARNERS


class Kind(NamedTuple):
    widget: str
    read: Callable[[QueryParams, str], Any]
    write: Callable[[Any], str] = as_json
    choices: Sequence[tuple[str, str]] = ()


def _json_rows(value: Any) -> str:
    """An item to a line."""
    if isinstance(value, dict):
        return "{\n" + ",\n".join(f"  {as_json(key)}: {as_json(item)}" for key, item in value.items()) + "\n}"
    return "[\n" + ",\n".join(f"  {as_json(item)}" for item in value) + "\n]"


NUMBER = Kind("line", number_in)
SHARE = Kind("line", share_in, share_text)
TIME = Kind("line", milliseconds_in, time_text)
JSON = Kind("area", json_in, _json_rows)
NAMES = Kind("area", lines_in, "\n".join)
FLAG = Kind("select", json_in, choices=[("false", "No"), ("true", "Yes")])
UNIT = Kind("select", text_in, str, [("job", "Jobs"), ("user", "Users")])
LEARNER = Kind("select", text_in, str, [(name, name) for name in LEARNERS])


class Setting(NamedTuple):
    # A field of `TaskChange`, which checks it, or a part of one of `COMPOSITE`.
    name: str
    label: str
    kind: Kind
    hint: str


COMPOSITE = ("goal", "baseline")
_DEFAULTS = DEFAULTS | {"baseline.share": DEFAULT_SHARE, "baseline.by": "job"}
# A new setting is one line here.
GROUPS = {
    "Goal": [
        Setting(
            "goal.min_success",
            "Success of at least",
            SHARE,
            "Such as 90%. It spends as little as meets this.",
        ),
        Setting("goal.max_p95_ms", "95% of jobs done within", TIME, "Such as 2 s or 800 ms."),
        Setting(
            "goal.max_cost", "Mean cost of at most", NUMBER, "For a job. Time and cost hold before success."
        ),
        Setting(
            "expected_costs",
            "Expected costs",
            JSON,
            'A first guess for each step, such as {"small": 0.001, "large": 0.02}. Outcomes correct it.',
        ),
    ],
    "Baseline": [
        Setting("baseline.paths", "Order of attempts", JSON, 'Such as [["fetch", "parse"], ["browser"]].'),
        Setting("baseline.share", "Its share", SHARE, "At 100%, Trodden only says what it would choose."),
        Setting("baseline.by", "Of", UNIT, "A user keeps the same arm from job to job."),
        Setting(
            "baseline.max_loss",
            "Lose at most",
            SHARE,
            "How far success so far may fall behind it, such as 1%.",
        ),
    ],
    "Learning": [
        Setting("learner", "Learner", LEARNER, "Answers when a request names none."),
        Setting("attempts", "Attempts", NUMBER, f"How many a job may have, 1 to {limits.ATTEMPTS}."),
        Setting("cost_weight", "Cost weight", NUMBER, "Value lost for each unit of cost."),
        Setting("latency_weight", "Latency weight", NUMBER, "Value lost for each second."),
        Setting("fragility_budget", "Fragility budget", NUMBER, "The highest chance of failure, 0 to 1."),
        Setting("max_new_share", "Share of new paths", SHARE, "The most that paths not yet proven may get."),
        Setting("give_up_below", "Give up below", NUMBER, "An open-ended run's chance, 0 to 1."),
        Setting("links", "Learns from", NAMES, "Tasks, one to a line."),
        Setting("params", "Parameters", JSON, "The learner's own, as JSON. GET /v1/learners lists them."),
    ],
    "K-factor": [
        Setting("k_window", "Window", NUMBER, "How many outcomes K looks back."),
        Setting("learning_weight", "Learning weight", NUMBER, "How strongly K boosts a path."),
        Setting("auto_lock_at", "Lock by itself at", NUMBER, "The K at which a proven path locks, up to 1."),
    ],
    "Data": [
        Setting("keep_text", "Keep text", FLAG, "Store each request's words, not only their features."),
        Setting(
            "retain_days",
            "Keep outcomes for (days)",
            NUMBER,
            "Older ones go for good. What they taught stays.",
        ),
    ],
    "Allowed paths": [
        Setting("paths", "Paths", JSON, 'A list, such as [["fetch", "parse"], ["browser"]].'),
        Setting("stages", "Stages", JSON, 'One step of each, such as [["fetch", "browser"], ["parse"]].'),
        Setting("graph", "Graph", JSON, 'An object with "start", "edges" and "end".'),
        Setting(
            "compose", "Compose new paths", FLAG, "With no declaration, also try new paths of seen moves."
        ),
    ],
}

router = page_router()


async def _page(request: Request, task: str, refused: Problem | None = None) -> Response:
    view = partial(_fields, request)
    return await render_task(request, task, "settings.html", refused, view, groups=GROUPS, reviewed=None)


async def _review(request: Request, task: str, changes: Json, replaced: list[str], reviewed: str) -> Response:
    """The form as it was sent, under what it would replace and what the track record says of its goal."""
    blocked = provide(request, GlobalState).blocks.steps_in(task)

    def view(state: TaskState) -> Json:
        if not changes.get("goal"):
            return _fields(request, state) | {"aim": None}
        attempts = most_attempts(state, changes.get("attempts", state.settings.attempts) or 1)
        named = named_paths(state, listed_paths(state, {}))
        return _fields(request, state) | {
            "aim": goal_view(state, Goal(**changes["goal"]), attempts, blocked, named)
        }

    return await render_task(
        request, task, "settings.html", view=view, groups=GROUPS, replaced=replaced, reviewed=reviewed
    )


def _replaced(stored: Json, edited: Json) -> list[str]:
    """A declaration that was left in its field, and the kind that takes its place; or nothing."""
    old = [kind for kind in DECLARATIONS if kind in stored and kind not in edited]
    new = [kind for kind in DECLARATIONS if edited.get(kind) is not None]
    return old + new if old and new else []


def _fields(request: Request, state: TaskState) -> Json:
    usual = _DEFAULTS | {"retain_days": provide(request, Config).retain_days}
    stored, texts, defaults = state.settings.in_effect(), {}, {}
    stored = stored | {
        f"{whole}.{part}": value for whole in COMPOSITE for part, value in stored.get(whole, {}).items()
    }
    for name, _, kind, _ in (setting for group in GROUPS.values() for setting in group):
        default = usual.get(name)
        defaults[name] = "" if default in (None, {}, []) else kind.write(default)
        value = stored.get(name, default if kind.choices else None)
        texts[name] = "" if value in (None, {}, []) else kind.write(value)
    return {"texts": texts, "defaults": defaults, "fingerprint": fingerprint}


@router.get("/tasks/{task}/settings", openapi_extra=READERS)
# A refused deletion leaves the browser at this address.
@router.get("/tasks/{task}/settings/delete", openapi_extra=READERS)
async def settings_page(request: Request, task: TaskName) -> Response:
    return await _page(request, task)


@router.post("/tasks/{task}/settings", openapi_extra=ADMINS)
async def save_settings(request: Request, task: TaskName) -> Response:
    form = form_of(request)
    stored = await provide(request, TaskCache).read(task, lambda state: state.settings.stored)
    try:
        # Only what was edited is sent, so that a change made elsewhere meanwhile is not undone.
        edited = {
            name: kind.read(form, name)
            for group in GROUPS.values()
            for name, _, kind, _ in group
            if name in form and fingerprint(form[name].strip()) != form.get(f"was.{name}")
        }
        for name in [name for name in edited if "." in name]:
            whole, part = name.split(".")
            edited[whole] = (edited.get(whole) or stored.get(whole) or {}) | {part: edited.pop(name)}
        if "baseline" in stored and edited.get("baseline", {}).get("paths", ()) is None:
            edited["baseline"] = None
        change = validate(edited | {"reason": text_in(form, "reason")}, TaskChange)
        changes = change.changes()
        replaced = _replaced(stored, edited)
        reviewed = fingerprint([changes.get("goal"), changes.get("attempts"), replaced])
        if (changes.get("goal") or replaced) and form.get("reviewed") != reviewed:
            return await _review(request, task, changes, replaced, reviewed)
        await provide(request, TaskEditor).change(task, change, caller_of(request))
    except Problem as problem:
        return await _page(request, task, problem)
    return redirect(request, task_url(task, "settings"), "Saved." if edited else "Nothing was changed.")


@router.post("/tasks/{task}/settings/delete", openapi_extra=ADMINS)
async def delete_task(request: Request, task: TaskName) -> Response:
    if text_in(form_of(request), "name") != task.strip():
        return await _page(
            request, task, invalid("name", f"the task is called “{task}”, so nothing was deleted")
        )
    await provide(request, TaskEditor).delete(task, caller_of(request).actor)
    return redirect(request, "/", f"Deleted {task}.")
