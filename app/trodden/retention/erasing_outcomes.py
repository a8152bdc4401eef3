"""Taking outcomes out of a task's log, with every copy that their corrections made."""

from collections.abc import Collection, Sequence

import orjson
from sqlalchemy import ColumnElement, Connection, delete, func, select

from trodden.domain.reading import readable
from trodden.domain.scope import TaskScope
from trodden.storage import erasures, rewrites
from trodden.storage.erasures import Erasure
from trodden.storage.log import IS_CORRECTION, AnyRow, Appended, names_user, to_text
from trodden.storage.outcomes import STANDING
from trodden.storage.scopes import within
from trodden.storage.tables import evaluations, log, tasks

ROWS_AT_ONCE = 500

_OUTCOMES = select(log.c.seq, log.c.outcome_id, log.c.retracted)


def _places(user: str) -> tuple[ColumnElement[bool], ...]:
    """Their outcomes; damaged ones that may be theirs; corrections that may hold one. Each has an index."""
    names = names_user(log.c.body, user)
    damaged = log.c.outcome_id.is_not(None) & log.c.at.is_(None) & (names | names_user(log.c.corrected, user))
    return log.c.user == user, damaged, IS_CORRECTION & names


def counts_by_task(connection: Connection, user: str, scope: TaskScope) -> list[tuple[str, int]]:
    """Of their outcomes that stand, in order of the tasks' names."""
    theirs = select(func.count()).where(log.c.task_id == tasks.c.id, log.c.user == user, ~log.c.retracted)
    query = select(tasks.c.name, theirs.scalar_subquery()).where(within(connection, tasks.c.name, scope))
    return [(name, count) for name, count in connection.execute(query.order_by(tasks.c.name)) if count]


def tasks_naming(connection: Connection, user: str, task_ids: Collection[int]) -> list[int]:
    query = select(log.c.task_id).distinct().where(log.c.task_id.in_(task_ids))
    return sorted({task_id for place in _places(user) for task_id in connection.scalars(query.where(place))})


def erase_some(connection: Connection, erasure: Erasure, task_id: int) -> Appended | None:
    """None once the task has no more."""
    if (task := rewrites.hold(connection, task_id)) is None:
        return None
    own, (theirs, damaged, copies) = log.c.task_id == task_id, _places(erasure.user)
    for place in (theirs, damaged):
        if rows := connection.execute(_OUTCOMES.where(own, place).limit(ROWS_AT_ONCE)).all():
            erasures.note(connection, erasure, outcomes=len(rows))
            return _erase(connection, task, rows)
    # The rest were theirs before a correction. Those that another user now has stay.
    corrections = connection.execute(select(log.c.seq, log.c.body).where(own, copies))
    found = [
        (seq, target) for seq, body in corrections if (target := _target(body, erasure.user)) is not None
    ]
    if not (found := found[:ROWS_AT_ONCE]):
        return None
    rewrites.void(connection, task_id, [seq for seq, _ in found])
    corrected = own & log.c.seq.in_({target for _, target in found}) & log.c.outcome_id.is_not(None)
    unclaimed, anothers = [], {}
    for row in connection.execute(_OUTCOMES.add_columns(STANDING).where(corrected)).all():
        if row.retracted or "user" not in (outcome := readable(row.body) or {}):
            unclaimed.append(row)
        else:
            # Its decision may have been made for them.
            anothers[row.seq] = to_text({key: it for key, it in outcome.items() if key != "decision_id"})
    rewrites.restate(connection, task_id, anothers)
    erasures.note(connection, erasure, outcomes=len(unclaimed) + len(anothers))
    return _erase(connection, task, unclaimed)


def _target(correction: str, user: str) -> int | None:
    """The `seq` of its outcome, if that was or became theirs by it; 0 if it is damaged."""
    try:
        change = orjson.loads(correction)
        is_theirs = any(version and version.get("user") == user for version in (change["old"], change["new"]))
        return int(change["seq"]) if is_theirs else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return 0


def erase_by_id(connection: Connection, task: AnyRow, ids: Sequence[str]) -> tuple[int, Appended | None]:
    """Of a held task. Gives how many there were. Those that have yet to come are turned away."""
    erasures.spend(connection, task.id, ids)
    rows = connection.execute(_OUTCOMES.where(log.c.task_id == task.id, log.c.outcome_id.in_(ids))).all()
    return len(rows), _erase(connection, task, rows) if ids else None


def _erase(connection: Connection, task: AnyRow, rows: Sequence[AnyRow]) -> Appended:
    seqs = [row.seq for row in rows]
    erasures.spend(connection, task.id, [row.outcome_id for row in rows])
    rewrites.void(connection, task.id, seqs)
    rewrites.void_corrections(connection, task.id, seqs)
    connection.execute(delete(evaluations).where(evaluations.c.task_id == task.id))
    return rewrites.finish(connection, task, outcomes=task.outcomes - sum(not row.retracted for row in rows))
