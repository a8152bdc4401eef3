"""Outcomes in the log: appending many callers' at once, and reading them back."""

import time
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, bindparam, delete, func, insert, select, update
from sqlalchemy.dialects import postgresql, sqlite

from trodden.domain.entries import OUTCOME, Entry
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.reading import readable
from trodden.domain.report import Report, is_retry
from trodden.storage.log import AnyRow, Appended, to_text
from trodden.storage.tables import log, tasks

KEYS_PER_QUERY = 2000


class Stored(NamedTuple):
    # For each batch: how many of its outcomes were new, or why none was stored.
    results: list[int | Problem]
    appended: list[Appended]


@cache
def _reserve(dialect: str) -> Executable:
    statement = postgresql.insert(tasks) if dialect == "postgresql" else sqlite.insert(tasks)
    raised = {name: tasks.c[name] + statement.excluded[name] for name in ("seq", "outcomes")}
    return statement.on_conflict_do_update(index_elements=["name"], set_=raised).returning(
        tasks.c.name, tasks.c.id, tasks.c.seq
    )


_EARLIER = select(log.c.outcome_id, log.c.body, log.c.corrected).where(
    log.c.task_id == bindparam("task_id"), log.c.outcome_id.in_(bindparam("ids", expanding=True))
)
_INSERT = insert(log)
# Postgres takes whole columns as binary arrays several times faster than it takes a parameter for each cell.
# A lookup for each id, since a plan made for `= ANY` while the log was short would scan it for ever.
_EARLIER_BY_ARRAY = (
    "SELECT found.* FROM unnest(%b::text[]) AS asked, LATERAL (SELECT outcome_id, body, corrected FROM log "
    'WHERE task_id = %s AND outcome_id = asked COLLATE "C" LIMIT 1) AS found'
)
_INSERT_ARRAYS = (
    "INSERT INTO log (task_id, seq, kind, outcome_id, body) "
    "SELECT * FROM unnest(%b::bigint[], %b::bigint[], %b::text[], %b::text[], %b::text[])"
)


def append_outcomes(connection: Connection, batches: Sequence[Sequence[Report]]) -> Stored:
    """Stores each batch whole or not at all, in one transaction, making tasks as needed."""
    wanted = Counter(report.task for batch in batches for report in batch)
    now = time.time()
    # Sorted, so that two workers cannot each hold a row that the other waits for.
    rows = [{"name": name, "seq": n, "outcomes": n, "created_at": now} for name, n in sorted(wanted.items())]
    held = {
        name: (task_id, end)
        for name, task_id, end in connection.execute(_reserve(connection.dialect.name), rows)
    }
    known = _earlier_outcomes(connection, batches, held)
    fresh: dict[str, list[Json]] = {name: [] for name in wanted}
    results: list[int | Problem] = []
    for batch in batches:
        try:
            new = _sift(batch, known)
        except Problem as conflict:
            results.append(conflict)
            continue
        results.append(len(new))
        for key, outcome in new.items():
            known[key] = [outcome]
            fresh[key[0]].append(outcome)
    appended, inserts = [], []
    for name, outcomes in fresh.items():
        task_id, end = held[name]
        start = end - wanted[name]
        if len(outcomes) < wanted[name]:
            _give_back(connection, task_id, wanted[name] - len(outcomes), now)
        entries = []
        for seq, outcome in enumerate(outcomes, start + 1):
            text = to_text(outcome)
            entries.append(Entry(seq, OUTCOME, outcome, len(text)))
            inserts.append(
                {"task_id": task_id, "seq": seq, "kind": OUTCOME, "outcome_id": outcome["id"], "body": text}
            )
        if entries or start:
            appended.append(Appended(task_id, name, start + len(entries), entries))
    _insert(connection, inserts)
    return Stored(results, appended)


def _earlier_outcomes(
    connection: Connection, batches: Sequence[Sequence[Report]], held: dict[str, tuple[int, int]]
) -> dict[tuple[str, str], list[Any]]:
    """For each id already taken: the outcome as first reported, and as corrected."""
    asked: dict[str, list[str]] = {}
    for batch in batches:
        for report in batch:
            if report.keyed:
                asked.setdefault(report.task, []).append(report.outcome["id"])
    known = {}
    for name, ids in asked.items():
        for start in range(0, len(ids), KEYS_PER_QUERY):
            task_id, some = held[name][0], ids[start : start + KEYS_PER_QUERY]
            if connection.dialect.name == "postgresql":
                rows = connection.exec_driver_sql(_EARLIER_BY_ARRAY, (some, task_id))
            else:
                rows = connection.execute(_EARLIER, {"task_id": task_id, "ids": some})
            for outcome_id, *versions in rows:
                known[name, outcome_id] = [parsed for text in versions if text and (parsed := readable(text))]
    return known


def _sift(batch: Sequence[Report], known: dict[tuple[str, str], list[Any]]) -> dict[tuple[str, str], Json]:
    new: dict[tuple[str, str], Json] = {}
    for index, report in enumerate(batch):
        key = (report.task, report.outcome["id"])
        versions = [new[key]] if key in new else known.get(key)
        if versions is None:
            new[key] = report.outcome
        elif not any(is_retry(report, version) for version in versions):
            detail = (
                f"id: outcome {key[1]!r} of task {key[0]!r} was reported with other content. "
                "Correct it with PATCH, or give this attempt an `id` of its own."
            )
            raise Problem(409, "conflict", detail, index)
    return new


def _give_back(connection: Connection, task_id: int, unused: int, now: float) -> None:
    this_task = tasks.c.id == task_id
    lowered = {"seq": tasks.c.seq - unused, "outcomes": tasks.c.outcomes - unused}
    connection.execute(update(tasks).where(this_task).values(lowered))
    # A refused batch must not leave behind the task that it would have made.
    connection.execute(delete(tasks).where(this_task, tasks.c.seq == 0, tasks.c.created_at == now))


def _insert(connection: Connection, rows: list[Json]) -> None:
    if rows and connection.dialect.name == "postgresql":
        connection.exec_driver_sql(_INSERT_ARRAYS, tuple([row[column] for row in rows] for column in rows[0]))
    elif rows:
        connection.execute(_INSERT, rows)


def standing_outcomes(
    connection: Connection, task_id: int, limit: int, past: int | None = None, newest_first: bool = False
) -> Sequence[AnyRow]:
    """Rows of (seq, body) in order of arrival, as corrected, and without those retracted."""
    query = select(log.c.seq, func.coalesce(log.c.corrected, log.c.body).label("body")).where(
        log.c.task_id == task_id, log.c.kind == OUTCOME, ~log.c.retracted
    )
    if past is not None:
        query = query.where(log.c.seq < past if newest_first else log.c.seq > past)
    return connection.execute(
        query.order_by(log.c.seq.desc() if newest_first else log.c.seq).limit(limit)
    ).all()


def find_outcome(connection: Connection, task_id: int, outcome_id: str) -> AnyRow | None:
    return connection.execute(
        select(log).where(log.c.task_id == task_id, log.c.outcome_id == outcome_id)
    ).first()
