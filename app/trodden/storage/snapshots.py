"""Snapshots of tasks' states, each with its summary. They only save time, and may be deleted."""

from collections.abc import Collection
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, delete, func, select

from trodden.domain.fields import Json
from trodden.storage import log
from trodden.storage.database import upsert
from trodden.storage.tables import bases, snapshots, tasks


class StoredTask(NamedTuple):
    id: int
    # Where its log ends.
    seq: int
    # Its last rewrite, and where its base ends.
    rewritten: int
    trimmed_to: int
    format: int | None
    state: bytes | None


def find(connection: Connection, name: str) -> StoredTask | None:
    own = tasks.c.id, tasks.c.seq, tasks.c.rewritten, func.coalesce(bases.c.seq, 0)
    query = select(*own, snapshots.c.format, snapshots.c.state).select_from(
        tasks.outerjoin(snapshots).outerjoin(bases)
    )
    row = connection.execute(query.where(tasks.c.name == name)).first()
    return None if row is None else StoredTask(*row)


def save(
    connection: Connection, task_id: int, rewritten: int, seq: int, format: int, summary: Json, state: bytes
) -> None:
    """Keeps whichever worker's snapshot is furthest on, and none of a log that has been rewritten since."""
    if log.keep_task(connection, task_id) is None or log.last_rewrite(connection, task_id) != rewritten:
        return
    row = {"seq": seq, "format": format, "summary": log.to_text(summary), "state": state}
    better = (snapshots.c.seq <= seq) | (snapshots.c.format != format)
    statement = upsert(connection, snapshots).values(task_id=task_id, **row)
    connection.execute(statement.on_conflict_do_update(index_elements=["task_id"], set_=row, where=better))


def discard(connection: Connection, task_id: int) -> None:
    connection.execute(delete(snapshots).where(snapshots.c.task_id == task_id))


def summaries(connection: Connection, names: Collection[str], format: int) -> dict[str, tuple[int, Json]]:
    """By task: the `seq` that its summary is of, and the summary. A damaged one is left out."""
    query = select(tasks.c.name, snapshots.c.seq, snapshots.c.summary).join(snapshots)
    found = {}
    for name, seq, text in connection.execute(
        query.where(tasks.c.name.in_(names), snapshots.c.format == format)
    ):
        try:
            summary = orjson.loads(text)
        except ValueError:
            continue
        if isinstance(summary, dict) and "degraded_steps" in summary:
            found[name] = seq, summary
    return found
