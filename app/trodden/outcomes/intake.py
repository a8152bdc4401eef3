"""The one way in. Outcomes from HTTP, files, traces and runs all pass through here."""

import asyncio
import time
from collections.abc import Iterable, Sequence

from trodden.domain import limits
from trodden.domain.errors import Problem, invalid
from trodden.domain.fields import Json
from trodden.domain.outcome import Outcome
from trodden.domain.report import Report, resolve
from trodden.domain.times import seconds_of
from trodden.server.service import Service
from trodden.steering.auto_lock import consider_auto_lock
from trodden.steering.blocks import Blocks

# A larger batch is checked on a thread.
LARGE_BATCH = 200


async def report(
    service: Service, sent: Outcome | Sequence[Outcome], imported: bool = False, size: int = 0
) -> Json:
    """Stores one outcome or a batch, whole or not at all, and returns the receipt."""
    single = isinstance(sent, Outcome)
    outcomes = [sent] if isinstance(sent, Outcome) else sent
    if not outcomes:
        return {"accepted": 0, "duplicates": 0, "ids": []}
    try:
        if len(outcomes) < LARGE_BATCH:
            reports = _resolve_all(service, outcomes, imported)
        else:
            reports = await asyncio.to_thread(_resolve_all, service, outcomes, imported)
        await _check_tasks(service, reports)
        accepted = await service.writer.write(reports, size)
    except Problem as problem:
        if single or problem.index is None:
            raise Problem(problem.status, problem.kind, problem.detail) from None
        raise problem.at_item(problem.index) from None
    service.metrics.accepted.inc(accepted)
    if accepted < len(reports):
        service.metrics.duplicates.inc(len(reports) - accepted)
    if not imported:
        for task in {report.task for report in reports}:
            memory = service.shelf.held(task)
            if memory is not None and memory.settings.auto_lock_at is not None:
                await consider_auto_lock(service, memory)
    ids = [report.outcome["id"] for report in reports]
    return {"accepted": accepted, "duplicates": len(reports) - accepted, "ids": ids}


def _resolve_all(service: Service, outcomes: Sequence[Outcome], imported: bool) -> list[Report]:
    now, blocks = time.time(), service.common.blocks
    reports = []
    for index, outcome in enumerate(outcomes):
        try:
            reports.append(resolve(outcome, service.signer, now, imported))
        except Problem as problem:
            problem.index = index
            raise
        # An imported row without a time did not run just now, during today's outage.
        if not imported or outcome.at is not None:
            mark_blocked(reports[-1].outcome, blocks)
    return reports


def mark_blocked(outcome: Json, blocks: Blocks) -> None:
    """Written into the outcome, so that folding it never depends on what a worker knows of blocks."""
    path = outcome["path"]
    if blocks.ever_blocked(path) and (blocked := blocks.blocked_at(path, seconds_of(outcome["at"]))):
        outcome.setdefault("blocked", blocked)


async def _check_tasks(service: Service, reports: Sequence[Report]) -> None:
    """Also loads each task now, so that a slow load holds up this caller and not the whole queue."""
    by_task: dict[str, list[tuple[int, Json]]] = {}
    for index, report in enumerate(reports):
        by_task.setdefault(report.task, []).append((index, report.outcome))
    for task, outcomes in by_task.items():
        memory = service.shelf.held(task) or await service.shelf.find(task)
        check_context_keys(memory.context_keys if memory else {}, outcomes)


def check_context_keys(known: dict[str, int], outcomes: Iterable[tuple[int | None, Json]]) -> None:
    new: set[str] = set()
    for index, outcome in outcomes:
        context = outcome.get("context")
        if context and not context.keys() <= known.keys():
            new.update(key for key in context if key not in known)
            if len(known) + len(new) > limits.TASK_CONTEXT_KEYS:
                mend = "Keep ids and other changing text in values, not in keys."
                problem = invalid(
                    "context", f"a task has at most {limits.TASK_CONTEXT_KEYS:,} different keys. {mend}"
                )
                problem.index = index
                raise problem
