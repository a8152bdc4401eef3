"""Learners' checkpoints. They only save time, and may be deleted.

A correction voids those that have learned from the outcome, so older ones are kept too, ever more sparsely.
"""

from itertools import pairwise
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, select, update

from trodden.storage.database import upsert
from trodden.storage.log import corrections_after, keep_task, last_rewrite
from trodden.storage.tables import checkpoints


class Owner(NamedTuple):
    task_id: int
    learner: str
    params: str
    # The last rewrite of the log that it learned from.
    rewritten: int

    @property
    def rows(self) -> ColumnElement[bool]:
        return (checkpoints.c.task_id == self.task_id) & (checkpoints.c.learner == self.learner)


def latest(connection: Connection, owner: Owner, end: int) -> tuple[int, bytes] | None:
    """The `seq` and state of the last checkpoint that still holds, up to `end`."""
    seq = max((seq for seq in _standing(connection, owner) if seq <= end), default=0)
    own = owner.rows & (checkpoints.c.seq == seq) & (checkpoints.c.params == owner.params)
    state = connection.scalar(select(checkpoints.c.state).where(own))
    return None if state is None else (seq, state)


def save(connection: Connection, owner: Owner, seq: int, as_of: int, state: bytes) -> None:
    end = keep_task(connection, owner.task_id)
    if end is None or last_rewrite(connection, owner.task_id) != owner.rewritten:
        return
    row = {"as_of": as_of, "params": owner.params, "state": state}
    statement = upsert(connection, checkpoints).values(
        task_id=owner.task_id, learner=owner.learner, seq=seq, **row
    )
    connection.execute(
        statement.on_conflict_do_update(index_elements=["task_id", "learner", "seq"], set_=row)
    )
    kept = checkpoints.c.seq.in_(_thinned(_standing(connection, owner)))
    connection.execute(delete(checkpoints).where(owner.rows, ~kept))
    # These have now been checked against the log so far, which keeps the next check short.
    connection.execute(
        update(checkpoints).where(owner.rows, kept, checkpoints.c.as_of < end).values(as_of=end)
    )


def learners(connection: Connection, task_id: int) -> set[str]:
    return set(connection.scalars(select(checkpoints.c.learner).where(checkpoints.c.task_id == task_id)))


def discard(connection: Connection, owner: Owner, seq: int) -> None:
    connection.execute(delete(checkpoints).where(owner.rows, checkpoints.c.seq == seq))


def _standing(connection: Connection, owner: Owner) -> list[int]:
    """In order."""
    query = select(checkpoints.c.seq, checkpoints.c.as_of).where(
        owner.rows, checkpoints.c.params == owner.params
    )
    if not (rows := connection.execute(query).all()):
        return []
    corrections = corrections_after(connection, owner.task_id, min(row.as_of for row in rows))
    return sorted(
        seq
        for seq, as_of in rows
        if not any(entry > as_of and changed <= seq for entry, changed in corrections)
    )


def _thinned(seqs: list[int]) -> list[int]:
    """No gap is opened that is longer than the way from it to the last, so a rebuild replays at most twice
    what came after the correction, and the number kept grows with the logarithm of the log."""
    kept = seqs[:1]
    for seq, following in pairwise(seqs[1:]):
        if following - kept[-1] > seqs[-1] - following:
            kept.append(seq)
    return [*kept, *seqs[-1:]]
