"""A task's paths and steps."""

import hashlib
import heapq
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

import orjson
from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.attention import concerns_of, slump_of, suggested_of
from trodden.dashboard.charts.flow import flow
from trodden.dashboard.charts.timeline import Timeline
from trodden.dashboard.pages import page_router, render_task
from trodden.dashboard.paging import sheet_of
from trodden.dashboard.views import evaluation, links
from trodden.domain.errors import Problem
from trodden.domain.fields import Json, TaskName
from trodden.http.roles import READERS
from trodden.server.service import Service, service_of
from trodden.state.summary import summarise
from trodden.state.task_state import TaskState
from trodden.storage import audit
from trodden.storage.log import AnyRow
from trodden.tasks import views
from trodden_learners.core.intervals import wilson
from trodden_learners.core.run import Path

# As many as there are colours that can be told apart.
LETTERS = "ABCDEFG"
MARKS, AUDIT_REACH = 8, 200
# Cards below the paths: a title, a template, and what loads its values or gives None to leave the card out.
PANELS = [
    ("Linked tasks", "links/panel.html", links.panel),
    ("What it has earned", "evaluation/panel.html", evaluation.panel),
]

router = page_router()


def path_id(path: Path) -> str:
    """Stands for a path in an address, which the path itself may be too long for."""
    return hashlib.blake2b(orjson.dumps(path), digest_size=8).hexdigest()


def named_paths(memory: TaskState, listed: list[Path]) -> dict[Path, tuple[str, str]]:
    """A letter and a tone for the paths that matter most, now or in the past that the charts show."""
    habit, lock = memory.habit, memory.watch.lock(time.time())
    ever = Counter(habit.paths)

    def weight(path: Path) -> float:
        held = lock is not None and lock.path == path
        return held + max(habit.k(path), ever[path] / max(len(habit.paths), 1))

    # By all their runs, which change order far less often than K does, so letters and colours stay put.
    chosen = sorted(heapq.nlargest(len(LETTERS), listed, weight), key=lambda path: (-ever[path], path))
    return {path: (LETTERS[at], f"s{at}") for at, path in enumerate(chosen)}


def path_row(
    memory: TaskState, path: Path, suggested: Mapping[Path, int], named: dict[Path, tuple[str, str]]
) -> Json:
    own = {"id": path_id(path), "name": named.get(path), "slump": slump_of(memory, path)}
    return views.path_view(memory, path, suggested) | own


@router.get("/tasks/{task}", openapi_extra=READERS)
async def task_page(request: Request, task: TaskName) -> Response:
    service = service_of(request)
    memory = await service.shelf.get(task)
    suggested = (await suggested_of(service, [memory.id]))[memory.id]
    events, cards = await _steering_events(service, memory), await _panels(request, memory)
    now, summary = time.time(), summarise(memory)
    lock, blocked = memory.watch.lock(now), service.common.blocks.steps(now)
    listed = views.listed_paths(memory, suggested)
    named = named_paths(memory, listed)

    def row(path: Path) -> Json:
        return path_row(memory, path, suggested, named)

    sheet, drawn = sheet_of(request, listed, 15), [row(path) for path in named]
    return render_task(
        request,
        memory,
        "task.html",
        headline=views.headline(task, summary, lock),
        lately=wilson(*summary["lately"]),
        summary=summary,
        recommended=sum(suggested.values()),
        concerns=concerns_of(task, summary, lock, suggested, blocked),
        drawn=drawn,
        flow=flow(list(named), [path["k"] for path in drawn]) if named else None,
        history=_history(memory, named, events) if memory.habit.paths else None,
        sheet=sheet.shown_as(row),
        panels=cards,
    )


def _history(memory: TaskState, named: dict[Path, tuple[str, str]], events: list[AnyRow]) -> Json:
    timeline = Timeline(memory)
    events = [event for event in events if timeline.covers(event.at)]
    k, success = timeline.k_chart(named), timeline.success_chart()
    k.marks = success.marks = timeline.marks([event.at for event in events])
    return {"k": k, "success": success, "window": timeline.success_window, "events": map(audit.show, events)}


async def _steering_events(service: Service, memory: TaskState) -> list[AnyRow]:
    """The latest changes of locks, pins and blocks, oldest first."""
    if not service.database_away:
        with suppress(Problem):
            steps = views.known_steps(memory)
            rows = await service.database.read(audit.latest, AUDIT_REACH, None, memory.id, steps)
            return [row for row in rows if row.action.startswith(("lock.", "pin.", "block."))][:MARKS][::-1]
    return []


async def _panels(request: Request, memory: TaskState) -> list[Json]:
    cards = []
    for title, template, load in PANELS:
        try:
            loaded, fault = await load(request, memory), None
        except Problem as problem:
            loaded, fault = {}, problem.detail
        if loaded is not None:
            cards.append({"title": title, "template": template, "loaded": loaded, "fault": fault})
    return cards


@router.get("/tasks/{task}/steps", openapi_extra=READERS)
async def steps_page(request: Request, task: TaskName) -> Response:
    service = service_of(request)
    memory, blocked = await service.shelf.get(task), service.common.blocks.steps(time.time())
    sheet = sheet_of(request, views.known_steps(memory))
    shown = sheet.shown_as(lambda step: views.step_view(memory, step, blocked))
    failing = summarise(memory)["failing"]
    return render_task(request, memory, "steps.html", sheet=shown, failing=failing)
