"""A task's paths and steps."""

import hashlib
import heapq
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

import orjson
from starlette.requests import Request
from starlette.responses import Response

from trodden.alerts.keeper import AlertKeeper
from trodden.dashboard.charts.flow import flow
from trodden.dashboard.charts.timeline import Timeline
from trodden.dashboard.glance import glance_view
from trodden.dashboard.goals import goal_view
from trodden.dashboard.pages import page_router, render_task
from trodden.dashboard.paging import sheet_of
from trodden.dashboard.views import evaluation, links, open_ended
from trodden.domain import limits
from trodden.domain.ask import Ask
from trodden.domain.errors import Problem
from trodden.domain.fields import Json, TaskName
from trodden.domain.scope import TaskScope
from trodden.http.parts import provide
from trodden.http.roles import READERS, scope_of
from trodden.recommend.recommender import Recommender
from trodden.runtime.global_state import GlobalState
from trodden.runtime.held_task import HeldTask
from trodden.runtime.linked_tasks import LinkedTasks
from trodden.runtime.suggestions import Suggestions
from trodden.runtime.task_cache import TaskCache
from trodden.state.open_ended import is_open_ended
from trodden.state.task_state import TaskState
from trodden.storage import audit
from trodden.storage.database import Database
from trodden.storage.log import AnyRow
from trodden.tasks import views
from trodden.tasks.overview import Overview
from trodden_learners.core.run import Path

# As many as there are colours that can be told apart.
LETTERS = "ABCDEFG"
MARKS, AUDIT_REACH = 8, 200

# For a path: its letter, and its tone.
Letters = dict[Path, tuple[str, str]]

router = page_router()


def path_id(path: Path) -> str:
    """Stands for a path in an address, which the path itself may be too long for."""
    return hashlib.blake2b(orjson.dumps(path), digest_size=8).hexdigest()


def named_paths(state: TaskState, listed: list[Path]) -> Letters:
    """A letter and a tone for the paths that matter most, now or in the past that the charts show."""
    traffic, lock = state.traffic, state.watch.lock(time.time())
    ever = Counter(traffic.paths)

    def weight(path: Path) -> float:
        held = lock is not None and lock.path == path
        return held + max(traffic.k(path), ever[path] / max(len(traffic.paths), 1))

    # By all their runs, which change order far less often than K does, so letters and colours stay put.
    chosen = sorted(heapq.nlargest(len(LETTERS), listed, weight), key=lambda path: (-ever[path], path))
    return {path: (LETTERS[at], f"s{at}") for at, path in enumerate(chosen)}


async def path_rows(
    request: Request, task: HeldTask, paths: Sequence[Path], suggested: Mapping[Path, int], named: Letters
) -> dict[Path, Json]:
    rows = await views.path_views(provide(request, LinkedTasks), task, paths, suggested)
    return {
        path: row | {"id": path_id(path), "name": named.get(path)}
        for path, row in zip(paths, rows, strict=True)
    }


@router.get("/tasks/{task}", openapi_extra=READERS)
async def task_page(request: Request, task: TaskName) -> Response:
    held = await provide(request, TaskCache).get(task)
    has_paths = "paths" in request.query_params or held.state.settings.baseline is not None
    is_mapped = not has_paths and await held.read(is_open_ended)
    glance = await _glance(request, held, is_mapped)
    if is_mapped:
        return await open_ended.map_page(request, held, glance)
    suggested = (await provide(request, Suggestions).as_known([held.id]))[held.id]
    events = await _steering_events(request, task)
    listed = await held.read(lambda state: views.listed_paths(state, suggested))
    named, sheet = await held.read(lambda state: named_paths(state, listed)), sheet_of(request, listed, 10)
    rows = await path_rows(request, held, [*named, *sheet.rows], suggested, named)
    drawn, blocked = [rows[path] for path in named], provide(request, GlobalState).blocks.steps_in(task)

    def view(state: TaskState) -> Json:
        settings = state.settings
        return {
            "aim": goal_view(state, settings.goal, most_attempts(state, settings.attempts), blocked, named),
            "flow": flow(list(named), [path["k"] for path in drawn]) if named else None,
            "history": _history(state, named, events, scope_of(request)) if state.traffic.paths else None,
        }

    return await render_task(
        request,
        task,
        "task.html",
        view=view,
        recommended=sum(suggested.values()),
        order=await _learned_order(request, held),
        drawn=drawn,
        sheet=sheet.shown_as(rows.__getitem__),
        linked=await _linked(request, held),
        **glance,
    )


async def _glance(request: Request, task: HeldTask, is_mapped: bool) -> Json:
    alerts, estimate = None, None
    if not provide(request, Database).away:
        alerts = await provide(request, AlertKeeper).open(scope_of(request), task.name)
        with suppress(Problem):
            estimate = None if task.state.settings.baseline else await evaluation.panel(request, task)
    return await task.run("glance", lambda: glance_view(task.state, alerts, is_mapped)) | {
        "estimate": estimate
    }


async def _linked(request: Request, task: HeldTask) -> Json | str | None:
    """The card's values, or why it cannot be shown."""
    try:
        return await links.panel(request, task)
    except Problem as problem:
        return problem.detail


def most_attempts(state: TaskState, setting: int) -> int:
    """Callers may ask for more attempts than the task's setting, which then shows only in their outcomes."""
    return min(max(setting, 1 + max(state.evidence.by_attempt, default=0)), limits.ATTEMPTS)


async def _learned_order(request: Request, task: HeldTask) -> Json | None:
    most = await task.read(lambda state: most_attempts(state, state.settings.attempts))
    if most > 1:
        with suppress(Problem):
            ask = Ask.model_construct(task=task.name, attempts=most)
            return await provide(request, Recommender).dry_run(ask, explores=False) | {"attempts": most}
    return None


def _history(state: TaskState, named: Letters, events: list[AnyRow], viewer: TaskScope) -> Json:
    timeline = Timeline(state)
    events = [event for event in events if timeline.covers(event.at)]
    k, success = timeline.k_chart(named), timeline.success_chart()
    k.marks = success.marks = timeline.marks([event.at for event in events])
    shown = [audit.show(event, viewer) for event in events]
    return {"k": k, "success": success, "window": timeline.success_window, "events": shown}


async def _steering_events(request: Request, task: str) -> list[AnyRow]:
    """The latest changes of locks, pins and blocks, oldest first."""
    if not provide(request, Database).away:
        with suppress(Problem):
            rows = await provide(request, Overview).audit(scope_of(request), task, AUDIT_REACH, None)
            return [row for row in rows if row.action.startswith(("lock.", "pin.", "block."))][:MARKS][::-1]
    return []


@router.get("/tasks/{task}/steps", openapi_extra=READERS)
async def steps_page(request: Request, task: TaskName) -> Response:
    blocked = provide(request, GlobalState).blocks.steps_in(task)

    def view(state: TaskState) -> Json:
        sheet = sheet_of(request, views.known_steps(state)).shown_as(
            lambda step: views.step_view(state, step, blocked)
        )
        return {"sheet": sheet}

    alerts = await provide(request, AlertKeeper).open(scope_of(request), task)
    return await render_task(request, task, "steps.html", view=view, alerts=alerts)
