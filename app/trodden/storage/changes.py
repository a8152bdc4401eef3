"""Which tasks have changed, at a cost that does not depend on how many there are.

A trigger stamps a task's row in `changes`. SQLite has one writer, so its stamps count up. On Postgres a stamp
is a transaction's id, and those commit out of order: a mark also lists the ones that were still open.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select, text, union_all

from trodden.storage.tables import changes


class Mark(NamedTuple):
    # It differs after a restore or a failover, when earlier stamps mean nothing.
    epoch: object
    newest: int
    open: Sequence[int] = ()


_MARK = {
    # A dump brings stamps from another server, which may lie in this one's future.
    "postgresql": text(
        "SELECT concat(pg_postmaster_start_time(), pg_relation_filepath('changes')),"
        " (SELECT coalesce(max(stamp), 0) FROM changes WHERE stamp < txid_snapshot_xmax(now)),"
        " ARRAY(SELECT txid_snapshot_xip(now)) FROM txid_current_snapshot() AS now"
    ),
    "sqlite": text(
        "SELECT schema_version, (SELECT coalesce(max(stamp), 0) FROM changes) FROM pragma_schema_version"
    ),
}


def since(connection: Connection, last: Mark | None) -> tuple[Mark, set[int] | None]:
    """The next mark, and the ids of the tasks written to or deleted since the last. None stands for all."""
    mark = Mark(*connection.execute(_MARK[connection.dialect.name]).one())
    if last is None or last.epoch != mark.epoch:
        return mark, None
    closed = [stamp for stamp in last.open if stamp <= last.newest and stamp not in mark.open]
    if mark.newest == last.newest and not closed:
        return mark, set()
    stamped = changes.c.stamp.between(last.newest + 1, mark.newest), changes.c.stamp.in_(closed)
    return mark, set(connection.scalars(union_all(*map(select(changes.c.task_id).where, stamped))))
