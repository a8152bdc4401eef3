"""Finds the runs that were reported as well as traced, by following the logs of the tasks that are traced."""

import hashlib
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, select

from trodden.domain.fields import Json
from trodden.domain.reading import readable
from trodden.domain.times import seconds_of
from trodden.storage.database import Database
from trodden.storage.log import find_task
from trodden.storage.pages import read_page
from trodden.storage.tables import log

# What the id of a traced run begins with. Its trace's id follows.
TRACED = "otel-"
# How much of a log is read when a worker first counts a run of its task, or has fallen behind.
ENTRIES_BACK = 5000
REMEMBERED = 100_000
# A report without a decision that has a traced run's path, this near to it in time, may be of that run.
NEAR_SECONDS = 30


class _Tail(NamedTuple):
    # The task's id, and the position read up to.
    place: tuple[int, int]
    outcomes: list[Json]
    more: bool


class ReportedRuns:
    """It is only a cache of the logs, so any worker comes to the same answer."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._places: dict[str, tuple[int, int]] = {}
        # Until when each task's log is followed.
        self._followed: dict[str, float] = {}
        # By digest: when a decision or a path was last reported, and the traces that followed a decision.
        self._known: OrderedDict[bytes, Any] = OrderedDict()

    def has_decision(self, task: str, outcome: Json) -> bool:
        return "decision_id" in outcome and _key("decision", task, outcome["decision_id"]) in self._known

    def has_like(self, task: str, outcome: Json) -> bool:
        at = self._known.get(_key("path", task, outcome["path"]))
        return at is not None and "at" in outcome and at > seconds_of(outcome["at"]) - NEAR_SECONDS

    def follow(self, task: str, until: float) -> None:
        self._followed[task] = until

    def followed(self, now: float) -> list[str]:
        self._followed = {task: until for task, until in self._followed.items() if until > now}
        return list(self._followed)

    async def catch_up(self, tasks: Iterable[str]) -> set[str]:
        """Returns the traces that hold a counted run which was also reported."""
        doubled: set[str] = set()
        behind = set(tasks)
        if len(self._places) > REMEMBERED:
            self._places.clear()
        while behind:
            tails = await self._database.read(_read_tails, {task: self._places.get(task) for task in behind})
            for task, tail in tails.items():
                self._places[task] = tail.place
                for outcome in tail.outcomes:
                    doubled.update(self._note(task, outcome))
            behind = {task for task, tail in tails.items() if tail.more}
        return doubled

    def _note(self, task: str, outcome: Json) -> tuple[str, ...]:
        decision = outcome.get("decision_id")
        traces = _key("traces", task, decision)
        if outcome["id"].startswith(TRACED):
            self._keep(traces, (*self._known.get(traces, ())[-9:], outcome["id"].split("-")[1]))
        else:
            self._keep(_key("path", task, outcome["path"]), seconds_of(outcome["at"]))
            if decision is not None:
                self._keep(_key("decision", task, decision), True)
        return self._known.pop(traces, ()) if self.has_decision(task, outcome) else ()

    def _keep(self, key: bytes, value: Any) -> None:
        self._known[key] = value
        self._known.move_to_end(key)
        if len(self._known) > REMEMBERED:
            self._known.popitem(last=False)


def _key(*parts: Any) -> bytes:
    return hashlib.blake2b(orjson.dumps(parts), digest_size=12).digest()


def _read_tails(connection: Connection, places: dict[str, tuple[int, int] | None]) -> dict[str, _Tail]:
    tails, room = {}, ENTRIES_BACK
    for name, place in places.items():
        if (task := find_task(connection, name)) is None:
            continue
        after = max(place[1] if place and place[0] == task.id else 0, task.seq - ENTRIES_BACK)
        if after >= task.seq or room <= 0:
            tails[name] = _Tail((task.id, after), [], after < task.seq)
            continue
        query = select(log.c.seq, log.c.body).where(
            log.c.task_id == task.id,
            log.c.seq.between(after + 1, task.seq),
            log.c.outcome_id.is_not(None),
            ~log.c.retracted,
            ~log.c.outcome_id.startswith(TRACED) | log.c.body.contains('"decision_id":', autoescape=True),
        )
        page = read_page(connection, query, room, log.c.seq)
        outcomes: list[Json] = [
            {key: outcome[key] for key in ("id", "at", "path", "decision_id") if key in outcome}
            for row in page
            if (outcome := readable(row.body))
        ]
        room -= len(page)
        tails[name] = _Tail((task.id, page[-1].seq if page.more else task.seq), outcomes, page.more)
    return tails
