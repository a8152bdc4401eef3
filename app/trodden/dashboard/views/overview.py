"""The first page: what needs attention, then every task."""

import time
import unicodedata
from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from trodden.alerts.alert import FAILURES
from trodden.alerts.keeper import AlertKeeper
from trodden.dashboard.charts.gain import overall_panels
from trodden.dashboard.pages import page_router, render
from trodden.dashboard.paging import sheet_of
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.lock import Lock
from trodden.http.parts import provide
from trodden.http.roles import READERS, SCOPED, scope_of
from trodden.runtime.task_cache import TaskCache
from trodden.state.summary import summarise
from trodden.storage.database import Database
from trodden.storage.locks import standing_lock
from trodden.tasks.overview import Overview
from trodden.tasks.views import headline
from trodden_learners.core.intervals import wilson
from trodden_learners.models.gain import Totals

router = page_router()


class TaskRow(NamedTuple):
    id: int
    name: str
    summary: Json
    lock: Lock | None


SORTS: dict[str, Callable[[TaskRow], Any]] = {
    "name": lambda entry: entry.name.casefold(),
    "k": lambda entry: entry.summary["k"],
    "success": lambda entry: wilson(*entry.summary["lately"]).mean if entry.summary["runs"] else -1,
    "outcomes": lambda entry: entry.summary["outcomes"],
    "seen": lambda entry: entry.summary["last_at"] or 0,
}


@router.get("/", openapi_extra=READERS | SCOPED)
async def overview(request: Request, q: str = "", sort: str = "") -> Response:
    entries = await _entries(request)
    alerts = await provide(request, AlertKeeper).open(scope_of(request))
    failing = {(alert.task, alert.finding.about) for alert in alerts if alert.finding.kind in FAILURES}
    sort = sort if sort.removeprefix("-") in SORTS else "-outcomes"
    words = unicodedata.normalize("NFC", q).casefold().split()
    found = [entry for entry in entries if _mentions(entry, words)]
    found.sort(key=SORTS[sort.removeprefix("-")], reverse=sort.startswith("-"))
    runs = sum(entry.summary["lately"][1] for entry in entries)
    gains = [gain["history"] for entry in entries if (gain := entry.summary.get("gain"))]
    return render(
        request,
        "overview.html",
        gains=overall_panels([list(map(Totals._make, history)) for history in gains]),
        tasks=len(entries),
        outcomes=sum(entry.summary["outcomes"] for entry in entries),
        success=wilson(sum(entry.summary["lately"][0] for entry in entries), runs).mean if runs else None,
        locks=[entry.lock.mode for entry in entries if entry.lock is not None],
        alerts=alerts,
        troubled={alert.task for alert in alerts},
        sheet=sheet_of(request, found).shown_as(lambda entry: _row(entry, failing)),
        sort=sort,
    )


def _row(entry: TaskRow, failing: Container[object]) -> Json:
    summary, leader = entry.summary, tuple(entry.summary["leader"] or ())
    leader_fails = any((entry.name, each) in failing for each in (leader, *leader))
    shown = {"id": entry.id, "lately": wilson(*summary["lately"]), "leader_fails": leader_fails}
    return summary | headline(entry.name, summary, entry.lock) | shown


def _mentions(entry: TaskRow, words: list[str]) -> bool:
    text = " ".join([entry.name, *entry.summary["steps"]]).casefold() if words else ""
    return all(word in text for word in words)


async def _entries(request: Request) -> list[TaskRow]:
    """In order of name. While the database is away, the tasks in this worker's memory."""
    if not provide(request, Database).away:
        with suppress(Problem):
            return [
                TaskRow(row.id, row.name, summary, standing_lock(row))
                async for row, summary in provide(request, Overview).every_task(scope_of(request))
            ]
    held, now = sorted(provide(request, TaskCache).tasks.items()), time.time()
    return [
        TaskRow(task.id, name, await task.read(summarise), task.state.watch.lock(now))
        for name, task in held
        if name in scope_of(request)
    ]
