"""The first page: what needs attention, then every task."""

import time
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.attention import Concern, concerns_of
from trodden.dashboard.charts.gain import overall_panels
from trodden.dashboard.pages import page_router, render
from trodden.dashboard.paging import sheet_of
from trodden.domain import limits
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.lock import Lock
from trodden.http.parts import provide
from trodden.http.roles import READERS
from trodden.runtime.global_state import GlobalState
from trodden.runtime.suggestions import Suggestions
from trodden.runtime.task_cache import TaskCache
from trodden.state.summary import summarise
from trodden.storage.database import Database
from trodden.storage.locks import standing_lock
from trodden.tasks.overview import Overview
from trodden.tasks.views import headline
from trodden_learners.core.intervals import wilson
from trodden_learners.models.gain import Totals

CONCERNS_SHOWN, MAX_CONCERNS = 6, 100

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


@router.get("/", openapi_extra=READERS)
async def overview(request: Request, q: str = "", sort: str = "") -> Response:
    entries = await _entries(request)
    concerns = await _concerns(request, entries)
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
        success=sum(entry.summary["lately"][0] for entry in entries) / runs if runs else None,
        locks=[entry.lock.mode for entry in entries if entry.lock is not None],
        concerns=concerns[:CONCERNS_SHOWN],
        more_concerns=concerns[CONCERNS_SHOWN:MAX_CONCERNS],
        concern_count=len(concerns),
        troubled={concern.task for concern in concerns},
        sheet=sheet_of(request, found).shown_as(_row),
        sort=sort,
    )


def _row(entry: TaskRow) -> Json:
    summary = entry.summary
    return summary | headline(entry.name, summary, entry.lock) | {"lately": wilson(*summary["lately"])}


def _mentions(entry: TaskRow, words: list[str]) -> bool:
    text = " ".join([entry.name, *entry.summary["steps"]]).casefold() if words else ""
    return all(word in text for word in words)


async def _entries(request: Request) -> list[TaskRow]:
    """In order of name. While the database is away, the tasks in this worker's memory."""
    if not provide(request, Database).away:
        with suppress(Problem):
            return [
                TaskRow(row.id, row.name, summary, standing_lock(row))
                async for row, summary in provide(request, Overview).every_task()
            ]
    held, now = sorted(provide(request, TaskCache).tasks.items()), time.time()
    return [
        TaskRow(task.id, name, await task.read(summarise), task.state.watch.lock(now)) for name, task in held
    ]


async def _concerns(request: Request, entries: list[TaskRow]) -> list[Concern]:
    """The worst kinds first, and within a kind the tasks that ran last."""
    blocked, concerns = provide(request, GlobalState).blocked_steps, []
    # By the hour, or busy tasks would change places at every refresh.
    latest = sorted(entries, key=lambda entry: -(SORTS["seen"](entry) // 3600))
    for start in range(0, len(latest), limits.PAGE):
        part = latest[start : start + limits.PAGE]
        suggested = await provide(request, Suggestions).as_known([entry.id for entry in part])
        for entry in part:
            concerns += concerns_of(entry.name, entry.summary, entry.lock, suggested[entry.id], blocked)
    return sorted(concerns, key=lambda concern: concern.rank)
