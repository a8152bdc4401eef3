"""Outcomes in the log: appending many callers' at once, and reading them back."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, func, select

from trodden.domain.entries import EXPIRED, OUTCOME, Entry
from trodden.domain.errors import Problem
from trodden.domain.outcome import OutcomeFilter
from trodden.domain.reading import readable
from trodden.domain.report import Report, is_retry
from trodden.domain.times import iso, seconds_of
from trodden.storage import erasures
from trodden.storage.log import AnyRow, Appended, to_text
from trodden.storage.pages import Rows, read_page
from trodden.storage.tables import log

ROWS_PER_STATEMENT = 1000
# What the service's own fields, and other spellings of numbers, can add to an outcome beside its `blocked`.
RESPELLING_BYTES = 8000
STANDING = func.coalesce(log.c.corrected, log.c.body).label("body")

# Each report with the text of its outcome, made beforehand so that the transaction is short.
Batch = Sequence[tuple[Report, str]]
# A task's name, and an outcome's id.
Key = tuple[str, str]


class Stored(NamedTuple):
    # For each batch: how many of its outcomes were new, or why none was stored.
    results: list[int | Problem]
    # Lazy, so that they are made after the commit.
    appended: Iterator[Appended]


class Statement:
    """SQL that reads many rows as the table `given`.

    A driver lets other threads run at each row that it sends or fetches, and must then wait for its turn
    while the tasks stay locked. So rows go in together, and come back as one JSON array.
    """

    def __init__(self, columns: dict[str, str], sql: str, on_sqlite: str | None = None) -> None:
        self._head, self._sql, self._on_sqlite = (
            f"WITH given ({', '.join(columns)}) AS",
            sql,
            on_sqlite or sql,
        )
        # psycopg takes one JSON parameter far faster than one for each cell, or an array for each column.
        self._cells = ", ".join(f"(cells->>{n})::{kind}" for n, kind in enumerate(columns.values()))
        self._row = f"({', '.join('?' * len(columns))})"

    def run(self, connection: Connection, rows: Sequence[tuple[Any, ...]]) -> list[Any]:
        found = []
        for start in range(0, len(rows), ROWS_PER_STATEMENT):
            some = rows[start : start + ROWS_PER_STATEMENT]
            if connection.dialect.name == "postgresql":
                sql = f"{self._head} (SELECT {self._cells} FROM jsonb_array_elements(%s::jsonb) AS cells)"
                result = connection.exec_driver_sql(f"{sql} {self._sql}", (to_text(some),))
            else:
                sql = f"{self._head} (VALUES {', '.join([self._row] * len(some))}) {self._on_sqlite}"
                result = connection.exec_driver_sql(sql, tuple(chain.from_iterable(some)))
            if result.returns_rows:
                found += orjson.loads(result.scalar() or "[]")
        return found


_RAISE = (
    "INSERT INTO tasks (name, seq, outcomes, created_at) SELECT name, n, n, at FROM given WHERE true "
    "ON CONFLICT (name) DO UPDATE "
    "SET seq = tasks.seq + excluded.seq, outcomes = tasks.outcomes + excluded.seq"
)
_RESERVE = Statement(
    {"name": "text", "n": "bigint", "at": "float8"},
    f", held AS ({_RAISE} RETURNING name, id, seq, rewritten) "
    "SELECT json_agg(json_build_array(name, id, seq, rewritten))::text FROM held",
    on_sqlite=_RAISE,
)
_RESERVED_ON_SQLITE = Statement(
    {"name": "text"},
    "SELECT json_group_array(json_array(name, id, seq, rewritten)) FROM given CROSS JOIN tasks USING (name)",
)
_UNMAKE = Statement(
    {"id": "bigint", "at": "float8"}, "DELETE FROM tasks WHERE (id, created_at) IN (SELECT * FROM given)"
)
_VERSIONS = ", ".join(
    f"CASE WHEN length({text}) <= longest THEN CAST({text} AS text) END" for text in ("body", "corrected")
)
# A lookup for each id, since a plan made for a join while the log was short would scan it for ever.
_EARLIER = Statement(
    {"name": "text", "task_id": "bigint", "id": "text", "longest": "bigint"},
    f"SELECT json_agg(json_build_array(name, id, {_VERSIONS}))::text FROM given, LATERAL (SELECT body, "
    'corrected FROM log WHERE task_id = given.task_id AND outcome_id = id COLLATE "C" LIMIT 1) AS found',
    on_sqlite=f"SELECT json_group_array(json_array(name, id, {_VERSIONS})) "
    "FROM given CROSS JOIN log ON log.task_id = given.task_id AND outcome_id = id",
)
_INSERT = Statement(
    {"task_id": "bigint", "seq": "bigint", "id": "text", "body": "text"},
    f"INSERT INTO log (task_id, seq, outcome_id, body, kind) SELECT *, '{OUTCOME}' FROM given",
)


def append_outcomes(connection: Connection, batches: Sequence[Batch]) -> Stored:
    """Stores each batch whole or not at all, in one transaction, making tasks as needed."""
    wanted, now = Counter(report.task for batch in batches for report, _ in batch), time.time()
    # Sorted, so that two workers cannot each hold a row that the other waits for.
    held = _RESERVE.run(connection, [(name, wanted[name], now) for name in sorted(wanted)])
    held = held or _RESERVED_ON_SQLITE.run(connection, [(name,) for name in wanted])
    ids = {name: task_id for name, task_id, *_ in held}
    starts = {name: end - wanted[name] for name, _, end, _ in held}
    removed = _removed(connection, batches, {name: ids[name] for name, *_, seq in held if seq})
    # A far longer outcome cannot be what a report repeats, so it is not read. The longest is asked for last.
    asked = {
        (report.task, ids[report.task], report.outcome["id"], 2 * len(text) + RESPELLING_BYTES)
        for batch in batches
        for report, text in batch
        if report.keyed and starts[report.task]
    }
    # For each id already taken: the outcome as first reported, and as corrected.
    known = {(name, key): texts for name, key, *texts in _EARLIER.run(connection, sorted(asked))}
    fresh: dict[str, list[Entry]] = {name: [] for name in wanted}
    results: list[int | Problem] = []
    rows = []
    for batch in batches:
        try:
            new = _sift(batch, known, removed)
        except Problem as conflict:
            results.append(conflict)
            continue
        results.append(len(new))
        for (name, key), (report, text) in new.items():
            known[name, key], seq = [text], starts[name] + len(fresh[name]) + 1
            fresh[name].append(Entry(seq, OUTCOME, report.outcome, len(text)))
            rows.append((ids[name], seq, key, text))
    _INSERT.run(connection, rows)
    unused = {name: n - len(fresh[name]) for name, n in wanted.items() if len(fresh[name]) < n}
    _RESERVE.run(connection, [(name, -n, now) for name, n in unused.items()])
    # A refused batch must not leave behind the task that it would have made.
    _UNMAKE.run(connection, [(ids[name], now) for name in unused if not (starts[name] or fresh[name])])
    ends = ((name, starts[name] + len(entries), entries) for name, entries in fresh.items())
    return Stored(results, (Appended(ids[name], name, end, entries) for name, end, entries in ends if end))


def _removed(connection: Connection, batches: Sequence[Batch], rewritten: dict[str, int]) -> set[Key]:
    """Those that count as duplicates of what is gone. `rewritten` has the ids of tasks that have lost any."""
    reports = [report for batch in batches for report, _ in batch]
    erased = erasures.of_users(connection, {it.outcome["user"] for it in reports if "user" in it.outcome})
    removed, asked = set(), defaultdict(list)
    for report in reports if erased or rewritten else ():
        task, outcome = report.task, report.outcome
        if any(each.covers(task, report.began) for each in erased.get(outcome.get("user", ""), ())):
            removed.add((task, outcome["id"]))
        elif report.keyed and task in rewritten:
            asked[task].append(outcome["id"])
    for task, ids in asked.items():
        removed.update((task, each) for each in erasures.spent(connection, rewritten[task], ids))
    return removed


def _sift(batch: Batch, known: dict[Key, list[str]], removed: set[Key]) -> dict[Key, tuple[Report, str]]:
    new: dict[Key, tuple[Report, str]] = {}
    for index, (report, text) in enumerate(batch):
        key = (report.task, report.outcome["id"])
        if key in removed:
            continue
        texts = [new[key][1]] if key in new else known.get(key)
        if texts is None:
            new[key] = report, text
        elif text not in texts and not any(
            is_retry(report, version) for stored in texts if stored and (version := readable(stored))
        ):
            detail = (
                f"id: outcome {key[1]!r} of task {key[0]!r} was reported with other content. "
                "Correct it with PATCH, or give this attempt an `id` of its own."
            )
            raise Problem(409, "conflict", detail, index)
    return new


def sortable(seconds: float) -> str:
    """A time as the log's column `at` has it."""
    return iso(seconds).removesuffix("Z")


def standing_outcomes(
    connection: Connection,
    task_id: int,
    limit: int,
    past: int | None = None,
    newest_first: bool = False,
    wanted: OutcomeFilter | None = None,
    with_expired: bool = False,
) -> Rows[AnyRow]:
    """A page of (seq, body) in order of arrival, as corrected, and without those retracted."""
    kinds = [OUTCOME, EXPIRED] if with_expired else [OUTCOME]
    query = select(log.c.seq, STANDING).where(
        log.c.task_id == task_id, log.c.kind.in_(kinds), ~log.c.retracted
    )
    if past is not None:
        query = query.where(log.c.seq < past if newest_first else log.c.seq > past)
    for field in ("user", "job", "success"):
        if (value := getattr(wanted, field, None)) is not None:
            query = query.where(log.c[field] == value)
    if wanted and wanted.since:
        since = log.c.outcome_id.is_not(None), log.c.at >= sortable(seconds_of(wanted.since))
        # The index of times says where to stop, or the last page would read all that is older.
        first = select(func.min(log.c.seq + 0)).where(log.c.task_id == task_id, *since).correlate(None)
        query = query.where(*since, log.c.seq >= first.scalar_subquery())
    return read_page(connection, query, limit, log.c.seq.desc() if newest_first else log.c.seq)


def find_outcome(connection: Connection, task_id: int, outcome_id: str) -> AnyRow | None:
    return connection.execute(
        select(log).where(log.c.task_id == task_id, log.c.outcome_id == outcome_id)
    ).first()
