"""Changing what a log already holds, which only erasure and retention do.

A transaction that does so calls `hold` first and `finish` last. That discards all that was saved of the old
log, and adds an entry on which every worker rebuilds the task. So nothing is ever taken back out of a state.
"""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, bindparam, delete, select, update

from trodden.domain.entries import REWRITE, VOID
from trodden.storage.log import AnyRow, Appended, append, corrections_after
from trodden.storage.tables import checkpoints, log, snapshots, tasks

_THIS_ENTRY = (log.c.task_id == bindparam("task")) & (log.c.seq == bindparam("entry"))


def hold(connection: Connection, task_id: int) -> AnyRow | None:
    """Locked against writers, and also against those who save snapshots and checkpoints."""
    return connection.execute(select(tasks).where(tasks.c.id == task_id).with_for_update()).first()


def replace(connection: Connection, task_id: int, kind: str, bodies: Mapping[int, str]) -> None:
    """By `seq`. The entries are no outcomes any more, and so are in no list."""
    change = update(log).where(_THIS_ENTRY)
    if rows := [{"task": task_id, "entry": seq, "text": text} for seq, text in bodies.items()]:
        connection.execute(
            change.values(
                kind=kind, body=bindparam("text"), outcome_id=None, corrected=None, retracted=False
            ),
            rows,
        )


def void(connection: Connection, task_id: int, seqs: Collection[int]) -> None:
    """Their rows stay, empty, so that the log has no gaps."""
    replace(connection, task_id, VOID, dict.fromkeys(seqs, "{}"))


def void_corrections(connection: Connection, task_id: int, outcomes: Collection[int]) -> None:
    """Those of the outcomes with these `seq`, which hold copies of them."""
    if wanted := set(outcomes):
        found = corrections_after(connection, task_id, min(wanted))
        void(connection, task_id, [seq for seq, target in found if target in wanted])


def restate(connection: Connection, task_id: int, bodies: Mapping[int, str]) -> None:
    """Makes it as if these outcomes had first been reported so, and never corrected."""
    if rows := [{"task": task_id, "entry": seq, "text": text} for seq, text in bodies.items()]:
        connection.execute(
            update(log).where(_THIS_ENTRY).values(body=bindparam("text"), corrected=None), rows
        )
    void_corrections(connection, task_id, bodies.keys())


def finish(connection: Connection, task: AnyRow, **columns: object) -> Appended:
    for table in (snapshots, checkpoints):
        connection.execute(delete(table).where(table.c.task_id == task.id))

    return append(connection, task, REWRITE, {}, rewritten=task.seq + 1, **columns)
