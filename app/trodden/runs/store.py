"""Runs and their events in the database."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from trodden.domain.errors import Problem, unknown_task
from trodden.domain.fields import Json
from trodden.domain.scope import TaskScope
from trodden.runs.state import KEPT_SECONDS, Brief, GuidedRun, State
from trodden.storage.database import upsert
from trodden.storage.log import AnyRow, task_id_of, to_text
from trodden.storage.pages import Rows, read_page
from trodden.storage.scopes import within
from trodden.storage.tables import run_events, runs, tasks

STEP, MILESTONE = "step", "milestone"
# A task keeps its newest runs, and beyond them as many again that are still open.
RUNS_PER_TASK = 10_000
# A run that owes an outcome is stored as open even after its end, so that nothing removes it yet.
OPEN = "open"


class Event(NamedTuple):
    kind: str
    number: int
    key: str | None
    digest: str
    body: Json


def unknown_run(run_id: str) -> Problem:
    days = KEPT_SECONDS // 86_400
    detail = f"id: there is no run {run_id!r}. A run goes with its task, or {days} days after its end."
    return Problem(404, "unknown-run", f"{detail} Start one with POST /v1/runs.")


def _run(row: AnyRow) -> GuidedRun:
    return GuidedRun(
        Brief.model_validate_json(row.brief), State.model_validate_json(row.state), row.number, row.version
    )


def _columns(run: GuidedRun) -> Json:
    status = OPEN if run.state.owed else run.state.status
    return {"status": status, "due_at": run.due_at, "state": run.state.model_dump_json()}


def find(connection: Connection, run_id: str) -> GuidedRun | None:
    row = connection.execute(select(runs).where(runs.c.id == run_id)).first()
    return None if row is None else _run(row)


def load(connection: Connection, run_id: str) -> GuidedRun:
    if (run := find(connection, run_id)) is None:
        raise unknown_run(run_id)
    return run


def check_within(connection: Connection, run_id: str, scope: TaskScope) -> None:
    task = connection.scalar(select(tasks.c.name).join(runs).where(runs.c.id == run_id))
    if task is None or task not in scope:
        raise unknown_run(run_id)


def create(connection: Connection, run: GuidedRun) -> GuidedRun:
    """This run, or the one that already has its id."""
    # The lock keeps the task from being deleted meanwhile, and does not hold up its writers.
    task = select(tasks.c.id).where(tasks.c.name == run.brief.task).with_for_update(read=True, key_share=True)
    if (task_id := connection.scalar(task)) is None:
        raise unknown_task(run.brief.task)
    _make_room(connection, task_id)
    row = {"id": run.brief.id, "task_id": task_id, "version": 0, "brief": run.brief.model_dump_json()}
    connection.execute(upsert(connection, runs).values(row | _columns(run)).on_conflict_do_nothing())
    return load(connection, run.brief.id)


def _make_room(connection: Connection, task_id: int) -> None:
    own = runs.c.task_id == task_id
    newest = select(runs.c.number).where(own).order_by(runs.c.number.desc())
    if (edge := connection.scalar(newest.offset(RUNS_PER_TASK - 1).limit(1))) is None:
        return
    older = own & (runs.c.number <= edge)
    connection.execute(delete(runs).where(older, runs.c.status != OPEN))
    if connection.execute(select(func.count()).where(older)).scalar_one() > RUNS_PER_TASK:
        mend = "Finish runs, or start them with a lower `idle_seconds`."
        raise Problem(
            429, "too-many-runs", f"task: over {RUNS_PER_TASK:,} of its runs are still open. {mend}"
        )


def save(connection: Connection, run: GuidedRun, event: Event | None = None) -> bool:
    """False if the run has changed since it was read."""
    unchanged = (runs.c.number == run.number) & (runs.c.version == run.version)
    if not connection.execute(
        update(runs).where(unchanged).values(version=run.version + 1, **_columns(run))
    ).rowcount:
        return False
    if event is not None:
        connection.execute(
            insert(run_events).values(event._asdict() | {"run": run.number, "body": to_text(event.body)})
        )
    return True


def settle(connection: Connection, number: int, reported: Sequence[str], refused: dict[str, str]) -> None:
    """Notes that these outcomes are owed no longer."""
    row = connection.execute(
        select(runs).where(runs.c.number == number).with_for_update(key_share=True)
    ).first()
    if row is not None:
        run = _run(row)
        run.state.owed = [outcome for outcome in run.state.owed if outcome["id"] not in reported]
        run.state.refused |= refused
        save(connection, run)


def earlier_event(
    connection: Connection, run: GuidedRun, kind: str, key: str | None, number: int
) -> Event | None:
    """The one with this key, or without a key the one with this number."""
    which = run_events.c.number == number if key is None else run_events.c.key == key
    row = connection.execute(
        select(run_events).where(run_events.c.run == run.number, run_events.c.kind == kind, which)
    ).first()
    return None if row is None else Event(kind, row.number, row.key, row.digest, orjson.loads(row.body))


def events(connection: Connection, run: GuidedRun, kind: str, after: int, last: int) -> list[Json]:
    query = select(run_events.c.body).where(
        run_events.c.run == run.number,
        run_events.c.kind == kind,
        run_events.c.number.between(after + 1, last),
    )
    return [orjson.loads(body) for body in connection.scalars(query.order_by(run_events.c.number))]


def milestones(connection: Connection, run: GuidedRun) -> list[Json]:
    return events(connection, run, MILESTONE, 0, run.state.milestones)


def _mentions(word: str) -> ColumnElement[bool]:
    """In its id, its task's name or its goal."""
    # As JSON spells it, and then as LIKE does. The fields round the goal keep the search out of the others.
    spelt = re.sub(r"[%_/]", r"/\g<0>", to_text(word)[1:-1])
    in_goal = runs.c.brief.ilike(f'%,"goal":"%{spelt}%","invariants":[%', escape="/")
    return (
        runs.c.id.icontains(word, autoescape=True) | tasks.c.name.icontains(word, autoescape=True) | in_goal
    )


def latest(
    connection: Connection,
    scope: TaskScope,
    limit: int,
    before: int | None,
    task: str | None,
    status: str | None,
    words: Sequence[str] = (),
) -> Rows[GuidedRun]:
    query = select(runs).join(tasks).where(within(connection, tasks.c.name, scope), *map(_mentions, words))
    if before is not None:
        query = query.where(runs.c.number < before)
    if task is not None:
        query = query.where(runs.c.task_id == task_id_of(connection, task))
    if status is not None:
        query = query.where(runs.c.status == status)
    rows = read_page(connection, query, limit, runs.c.number.desc())
    return Rows(map(_run, rows), rows.more)


def due(connection: Connection, now: float, limit: int) -> Sequence[AnyRow]:
    """Rows of (id, status)."""
    query = select(runs.c.id, runs.c.status).where(runs.c.due_at <= now).order_by(runs.c.due_at)
    return connection.execute(query.limit(limit)).all()


def remove(connection: Connection, run_ids: Sequence[str], now: float) -> None:
    connection.execute(delete(runs).where(runs.c.id.in_(run_ids), runs.c.due_at <= now))
