"""Removing the outcomes that are past their time, and keeping what they taught.

First each one *expires* where it stands: it loses its id and all that is one user's own, and is unlisted.
Then the task's base takes in the start of the log, as far as no outcome stands there, and those rows go.
Both happen a page at a time, each in a transaction that any worker may follow with the next.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, delete, func, select

from trodden.domain.entries import EXPIRED, OUTCOME, Entry
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.reading import readable, readable_run
from trodden.domain.settings import Settings
from trodden.retention.anonymity import Anonymiser
from trodden.runs import store as run_store
from trodden.runs.schemas import DAY
from trodden.runs.state import KEPT_SECONDS
from trodden.runtime.executor import Executor
from trodden.runtime.replay import read_base
from trodden.runtime.task_cache import TaskCache
from trodden.state.base import FORMAT, Base
from trodden.state.open_ended import is_open_ended
from trodden.storage import bases, checkpoints, erasures, log, rewrites, tables
from trodden.storage.database import Database
from trodden.storage.outcomes import STANDING, sortable, standing_outcomes
from trodden.storage.pages import AnyRow, read_page
from trodden.storage.tables import runs, tasks
from trodden_learners.advice.model import RunModel
from trodden_learners.registry import OBSERVERS
from trodden_learners.transfer import LINKED_LEARNER

ROWS_AT_ONCE = 1000
# Besides those that expire, so many of the latest outcomes show which values are shared.
WITNESSES = 1000
# Each trim makes workers rebuild the task, so it waits until the oldest outcome is this far past its time.
SLACK_SHARE, MOST_SLACK_SECONDS = 0.1, DAY
# Looking for work takes at most this share of a worker's time, however many tasks there are.
LOOKING_SHARE = 0.01

logger = logging.getLogger(__name__)

_ENTRY = tables.log.c


class Due(NamedTuple):
    id: int
    name: str
    # None if only an earlier trim is to be finished.
    seconds: float | None


class Trimmer:
    def __init__(self, database: Database, tasks: TaskCache, executor: Executor, days: float | None) -> None:
        """`days` is for the tasks that do not say."""
        self._database, self._tasks, self._executor, self._days = database, tasks, executor, days
        self._turn = asyncio.Lock()

    async def tend(self) -> None:
        began = time.monotonic()
        due = await self._database.read(_due, self._days, time.time())
        pause = min((time.monotonic() - began) / LOOKING_SHARE, 60)
        await self._trim_all(due, time.time())
        await asyncio.sleep(pause)

    async def trim(self, now: float) -> None:
        """One round, as if at this time."""
        await self._trim_all(await self._database.read(_due, self._days, now), now)

    async def _trim_all(self, due: Sequence[Due], now: float) -> None:
        for task in due:
            try:
                async with self._turn:
                    await self._trim(task, now)
            except Exception as error:
                if isinstance(error, Problem) and error.status == 503:
                    raise
                logger.exception("Could not trim task %r", task.name)
        while await self._database.read(erasures.has_lapsed_ids, now):
            await self._database.write(erasures.free_lapsed_ids, now)

    async def _trim(self, task: Due, now: float) -> None:
        read, write = self._database.read, self._database.write
        base = await read_base(self._database, self._executor, task.id, task.name)
        # Asked now, since a rewrite discards the checkpoints.
        used = await read(checkpoints.learners, task.id)
        if held := self._tasks.tasks.get(task.name):
            used.update(held.learners.slots)
        if task.seconds is not None:
            await write(_remove_runs, task.id, now - task.seconds)
            if not await self._expire(task, base, now - task.seconds, now + task.seconds):
                return None
        while True:
            settings, entries, is_last = await read(_next_entries, task.id, base.state.seq)
            after = base.state.seq
            stored = await self._executor.aside(partial(_advanced, base, entries, settings, used))
            if (appended := await write(_store, task.id, after, stored, is_last)) is None:
                return None
            self._tasks.committed(appended)
            if is_last:
                # This saves a snapshot, so that no request has to wait for the log to be replayed.
                return await self._tasks.renewed(task.name)

    async def _expire(self, task: Due, base: Base, before: float, spent_until: float) -> bool:
        """False if another worker is at it, or an outcome changed meanwhile. A later round then goes on."""
        read = self._database.read
        latest = await read(standing_outcomes, task.id, WITNESSES, newest_first=True)
        while page := await read(_expiring, task.id, before):
            bodies, base.shared = await self._executor.aside(
                partial(_anonymous, page.rows, latest, base.shared)
            )
            if (appended := await self._database.write(_expire, page, bodies, spent_until)) is None:
                return False
            self._tasks.committed(appended)
        return True


def _due(connection: Connection, default_days: float | None, now: float) -> list[Due]:
    own = select(func.min(_ENTRY.at)).where(_ENTRY.task_id == tasks.c.id, _ENTRY.outcome_id.is_not(None))
    query = select(tasks.c.id, tasks.c.name, tasks.c.retain_days, tasks.c.trimming, own.scalar_subquery())
    if default_days is None:
        query = query.where(tasks.c.retain_days.is_not(None) | tasks.c.trimming)
    due = []
    for task_id, name, days, is_unfinished, oldest in connection.execute(query):
        seconds = (days or default_days or 0) * DAY
        slack = min(SLACK_SHARE * seconds, MOST_SLACK_SECONDS)
        if seconds and oldest is not None and oldest < sortable(now - seconds - slack):
            due.append(Due(task_id, name, seconds))
        elif is_unfinished:
            due.append(Due(task_id, name, None))
    return due


def _remove_runs(connection: Connection, task_id: int, before: float) -> None:
    """Guided runs that have ended, which a short retention would otherwise leave to name their users."""
    ended = (runs.c.status != run_store.OPEN) & (runs.c.due_at < before + KEPT_SECONDS)
    connection.execute(delete(runs).where(runs.c.task_id == task_id, ended))


class Expiring(NamedTuple):
    # The task's row, as it was before they were read.
    task: AnyRow
    rows: Sequence[AnyRow]


def _expiring(connection: Connection, task_id: int, before: float) -> Expiring | None:
    task = connection.execute(select(tasks).where(tasks.c.id == task_id)).first()
    query = select(_ENTRY.seq, _ENTRY.outcome_id, _ENTRY.retracted, STANDING).where(
        _ENTRY.task_id == task_id, _ENTRY.outcome_id.is_not(None), _ENTRY.at < sortable(before)
    )
    rows = read_page(connection, query, ROWS_AT_ONCE, _ENTRY.at)
    return Expiring(task, rows) if task and rows else None


def _anonymous(
    rows: Sequence[AnyRow], latest: Sequence[AnyRow], known: list[int]
) -> tuple[dict[int, str], list[int]]:
    """By `seq`, what is left of those that stand; and the values now known to be shared."""
    outcomes = {row.seq: outcome for row in rows if not row.retracted and (outcome := _sound(row.body))}
    anonymiser = Anonymiser([*outcomes.values(), *filter(None, (_sound(row.body) for row in latest))], known)
    bodies = {seq: log.to_text(anonymiser.anonymous(outcome)) for seq, outcome in outcomes.items()}
    return bodies, list(anonymiser.shared)


def _sound(body: str) -> Json | None:
    """None if it is damaged. One that is cancelled or excused makes no run, and is sound all the same."""
    outcome = readable(body)
    whole = outcome and outcome | {
        "cancelled": False,
        "blocked": None,
        "success": outcome.get("success", False),
    }
    return outcome if readable_run(whole) else None


def _expire(
    connection: Connection, page: Expiring, bodies: dict[int, str], spent_until: float
) -> log.Appended | None:
    task, seqs = rewrites.hold(connection, page.task.id), {row.seq for row in page.rows}
    if task is None or (task.rewritten, task.retain_days) != (page.task.rewritten, page.task.retain_days):
        return None
    if any(target in seqs for _, target in log.corrections_after(connection, task.id, page.task.seq)):
        return None
    erasures.spend(connection, task.id, [row.outcome_id for row in page.rows], spent_until)
    rewrites.replace(connection, task.id, EXPIRED, bodies)
    rewrites.void(connection, task.id, seqs - bodies.keys())
    rewrites.void_corrections(connection, task.id, seqs)
    return rewrites.finish(connection, task, trimming=True)


def _next_entries(connection: Connection, task_id: int, after: int) -> tuple[Settings, list[Entry], bool]:
    """The task's settings; a page of what the base can take in; and whether that is all."""
    task = connection.execute(select(tasks.c.settings, tasks.c.seq).where(tasks.c.id == task_id)).first()
    page = log.tail(connection, task_id, after)
    # A damaged outcome would never expire.
    entries = list(takewhile(lambda entry: entry.kind != OUTCOME or _sound(entry.body) is None, page))
    is_last = task is None or not page or len(entries) < len(page) or page[-1].seq >= task.seq
    return Settings(orjson.loads(task.settings) if task else {}), entries, is_last


def _advanced(
    base: Base, entries: list[Entry], settings: Settings, used: set[str]
) -> bases.StoredBase | None:
    if not entries:
        return None
    # Tasks that link to this one read its LINKED_LEARNER, whichever it uses itself.
    names = {settings.learner, LINKED_LEARNER, *base.learners, *used & OBSERVERS.keys()}
    if is_open_ended(base.state):
        names.add(RunModel.name)
    base.take_in(entries, {name: settings.params_for(name) for name in sorted(names)})
    return bases.StoredBase(base.state.seq, FORMAT, base.encode())


def _store(
    connection: Connection, task_id: int, after: int, base: bases.StoredBase | None, is_last: bool
) -> log.Appended | None:
    """None if another worker has moved the base on."""
    task = rewrites.hold(connection, task_id)
    if task is None or bases.position(connection, task_id) != after:
        return None
    if base is not None:
        bases.advance(connection, task_id, base)
    return rewrites.finish(connection, task, trimming=not is_last)
