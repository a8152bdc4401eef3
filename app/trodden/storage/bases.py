"""Each task's base, which stands in for the start of its log once that is trimmed. It is not disposable."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from trodden.storage.database import upsert
from trodden.storage.tables import bases, log


class StoredBase(NamedTuple):
    # The last entry that it stands in for.
    seq: int
    format: int
    state: bytes


def find(connection: Connection, task_id: int) -> StoredBase | None:
    query = select(bases.c.seq, bases.c.format, bases.c.state).where(bases.c.task_id == task_id)
    row = connection.execute(query).first()
    return None if row is None else StoredBase(*row)


def position(connection: Connection, task_id: int) -> int:
    return connection.scalar(select(bases.c.seq).where(bases.c.task_id == task_id)) or 0


def advance(connection: Connection, task_id: int, base: StoredBase) -> None:
    """Puts it in the place of the entries that it has taken in."""
    statement = upsert(connection, bases).values(task_id=task_id, **base._asdict())
    connection.execute(statement.on_conflict_do_update(index_elements=["task_id"], set_=base._asdict()))
    connection.execute(delete(log).where(log.c.task_id == task_id, log.c.seq <= base.seq))
