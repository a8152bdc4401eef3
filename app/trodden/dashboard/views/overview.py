"""The first page: what needs attention, then every task."""

import time
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from trodden.dashboard.attention import Concern, concerns_of, suggested_of
from trodden.dashboard.pages import page_router, render
from trodden.dashboard.paging import sheet_of
from trodden.domain import limits
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.http.roles import READERS
from trodden.server.service import Service, service_of
from trodden.state.lock_watch import Lock
from trodden.state.summary import summarise
from trodden.steering.locks import standing_lock
from trodden.tasks.overview import every_task
from trodden.tasks.views import headline
from trodden_learners.core.intervals import wilson

CONCERNS_SHOWN, MAX_CONCERNS = 6, 100

router = page_router()


class Entry(NamedTuple):
    id: int
    name: str
    summary: Json
    lock: Lock | None


SORTS: dict[str, Callable[[Entry], Any]] = {
    "name": lambda entry: entry.name.casefold(),
    "k": lambda entry: entry.summary["k"],
    "success": lambda entry: wilson(*entry.summary["lately"]).mean if entry.summary["runs"] else -1,
    "outcomes": lambda entry: entry.summary["outcomes"],
    "seen": lambda entry: entry.summary["last_at"] or 0,
}


@router.get("/", openapi_extra=READERS)
async def overview(request: Request, q: str = "", sort: str = "") -> Response:
    service = service_of(request)
    entries = await _entries(service)
    concerns = await _concerns(service, entries)
    sort = sort if sort.removeprefix("-") in SORTS else "-outcomes"
    words = unicodedata.normalize("NFC", q).casefold().split()
    found = [entry for entry in entries if _mentions(entry, words)]
    found.sort(key=SORTS[sort.removeprefix("-")], reverse=sort.startswith("-"))
    runs = sum(entry.summary["lately"][1] for entry in entries)
    return render(
        request,
        "overview.html",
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


def _row(entry: Entry) -> Json:
    summary = entry.summary
    return summary | headline(entry.name, summary, entry.lock) | {"lately": wilson(*summary["lately"])}


def _mentions(entry: Entry, words: list[str]) -> bool:
    text = " ".join([entry.name, *entry.summary["steps"]]).casefold() if words else ""
    return all(word in text for word in words)


async def _entries(service: Service) -> list[Entry]:
    """In order of name. While the database is away, the tasks in this worker's memory."""
    if not service.database_away:
        with suppress(Problem):
            return [
                Entry(row.id, row.name, summary, standing_lock(row))
                async for row, summary in every_task(service)
            ]
    held, now = sorted(service.shelf.tasks.items()), time.time()
    return [Entry(memory.id, name, summarise(memory), memory.watch.lock(now)) for name, memory in held]


async def _concerns(service: Service, entries: list[Entry]) -> list[Concern]:
    """The worst kinds first, and within a kind the tasks that ran last."""
    blocked, concerns = service.common.blocks.steps(time.time()), []
    # By the hour, or busy tasks would change places at every refresh.
    latest = sorted(entries, key=lambda entry: -(SORTS["seen"](entry) // 3600))
    for start in range(0, len(latest), limits.PAGE):
        part = latest[start : start + limits.PAGE]
        suggested = await suggested_of(service, [entry.id for entry in part])
        for entry in part:
            concerns += concerns_of(entry.name, entry.summary, entry.lock, suggested[entry.id], blocked)
    return sorted(concerns, key=lambda concern: concern.rank)
