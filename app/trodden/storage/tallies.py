"""Counts of what became of spans, by day. They hold names and fixed reasons, and nothing that users said."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from trodden.domain.scope import TaskScope
from trodden.storage.database import upsert
from trodden.storage.scopes import scope_in, stored, within
from trodden.storage.tables import trace_tallies as table

DAY, DAYS_KEPT = 86_400, 7
# Past this, a day's new lines are merged, so that ever-new names cannot fill the database.
LINES_IN_A_DAY = 5000
OTHERS = "(others)"


class Line(NamedTuple):
    # The name of the service that sent the spans. It and the task are empty where they are not known.
    source: str
    task: str
    reason: str
    subject: str = ""


_LINE = [table.c[name] for name in Line._fields]


def day_of(now: float) -> int:
    return int(now // DAY)


def add(connection: Connection, day: int, sender: TaskScope, changes: Mapping[Line, int], now: float) -> None:
    """An amount is negative where late spans have changed what a trace holds."""
    if not (changes := {line: amount for line, amount in changes.items() if amount}):
        return
    own = {"day": day, "sender": stored(sender) or ""}
    of_day = select(*_LINE).filter_by(**own)
    for name in ("source", "task"):
        if len(names := {getattr(line, name) for line in changes}) <= 1000:
            of_day = of_day.where(table.c[name].in_(names))
    known = {Line(*row) for row in connection.execute(of_day)}
    room = LINES_IN_A_DAY
    if not known.issuperset(changes):
        room -= connection.scalar(select(func.count()).where(table.c.day == day)) or 0
    amounts: Counter[Line] = Counter()
    for line, amount in changes.items():
        if line not in known and room <= 0:
            line = Line(OTHERS, "", line.reason)
        elif line not in known:
            if amount < 0:
                # It went with its task.
                continue
            room -= 1
        amounts[line] += amount
    insert = upsert(connection, table)
    grown = {"amount": table.c.amount + insert.excluded.amount, "last_at": insert.excluded.last_at}
    # In order, so that two workers cannot wait for each other.
    rows = [line._asdict() | own | {"amount": n, "last_at": now} for line, n in sorted(amounts.items())]
    if rows:
        connection.execute(
            insert.on_conflict_do_update(index_elements=[*own, *Line._fields], set_=grown), rows
        )


def totals(connection: Connection, scope: TaskScope, now: float) -> list[tuple[Line, int, float]]:
    """Each line's amount over the days that are kept, and when it last changed.

    A scope has the lines of its tasks, and all those of spans that were sent with a key within it.
    """
    total = func.sum(table.c.amount)
    query = select(*_LINE, total, func.max(table.c.last_at)).where(table.c.day > day_of(now) - DAYS_KEPT)
    if not scope.is_everything:
        senders = connection.scalars(select(table.c.sender).distinct())
        own = table.c.sender.in_([sender for sender in senders if scope.includes(scope_in(sender))])
        query = query.where(own | within(connection, table.c.task, scope))
    rows = connection.execute(query.group_by(*_LINE).having(total > 0))
    return [(Line(*line), int(amount), last_at) for *line, amount, last_at in rows]


def has_old(connection: Connection, now: float) -> bool:
    first = connection.scalar(select(func.min(table.c.day)))
    return first is not None and first <= day_of(now) - DAYS_KEPT


def forget_old(connection: Connection, now: float) -> None:
    connection.execute(delete(table).where(table.c.day <= day_of(now) - DAYS_KEPT))


def forget_task(connection: Connection, task: str) -> None:
    connection.execute(delete(table).where(table.c.task == task))
