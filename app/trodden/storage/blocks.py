"""Blocks: a tool taken out of some tasks, or all, for a while. A step has one block for each scope."""

import math
import time
from collections.abc import Callable, Sequence
from functools import lru_cache

from sqlalchemy import Connection, func, insert, select, update

from trodden.domain import limits
from trodden.domain.errors import invalid
from trodden.domain.fields import Json
from trodden.domain.roles import Caller
from trodden.domain.scope import TaskScope
from trodden.domain.times import iso, iso_or_none, seconds_of
from trodden.storage import audit
from trodden.storage.global_version import raise_global_version
from trodden.storage.log import AnyRow
from trodden.storage.scopes import scope_in, stored
from trodden.storage.tables import blocks

REMEMBERED_PERIODS, REMEMBERED_TASKS = 5000, 4096


class Blocks:
    """The blocks in force and the latest ended ones, as a worker holds them."""

    def __init__(self, rows: Sequence[AnyRow]) -> None:
        self._standing = [row for row in rows if not row.ended]
        self._periods: dict[str, list[tuple[float, float, TaskScope]]] = {}
        for row in rows:
            period = row.since, row.until or math.inf, scope_in(row.tasks)
            self._periods.setdefault(row.step, []).append(period)
        self._steps_of: Callable[[str], frozenset[str]]
        self._look_at(time.time())

    def _look_at(self, now: float) -> None:
        rows = self.in_force(now)
        everywhere = frozenset(row.step for row in rows if row.tasks is None)
        scoped = [(row.step, scope_in(row.tasks)) for row in rows if row.tasks is not None]

        @lru_cache(REMEMBERED_TASKS)
        def steps_of(task: str) -> frozenset[str]:
            own = [step for step, scope in scoped if task in scope]
            return everywhere.union(own) if own else everywhere

        self._steps_of = steps_of
        self._next_expiry = min((row.until or math.inf for row in rows), default=math.inf)

    def in_force(self, now: float) -> list[AnyRow]:
        return [row for row in self._standing if row.until is None or now < row.until]

    def steps_in(self, task: str) -> frozenset[str]:
        if (now := time.time()) >= self._next_expiry:
            self._look_at(now)
        return self._steps_of(task)

    def steps_throughout(self, scope: TaskScope) -> frozenset[str]:
        rows = self.in_force(time.time())
        return frozenset(row.step for row in rows if scope_in(row.tasks).includes(scope))

    def seen_by(self, viewer: TaskScope) -> list[Json]:
        """Those in force in any of the viewer's tasks, in order of step."""
        rows = sorted(self.in_force(time.time()), key=lambda row: (row.step, row.tasks or ""))
        return [show_block(row, seen) for row in rows if (seen := scope_in(row.tasks).seen_by(viewer))]

    def steps_seen_by(self, viewer: TaskScope) -> frozenset[str]:
        return frozenset(block["step"] for block in self.seen_by(viewer))

    def any_expired(self, now: float) -> bool:
        return len(self.in_force(now)) < len(self._standing)

    def mark(self, task: str, outcome: Json) -> None:
        """Writes into the outcome which of its steps were blocked, so that folding it needs no blocks."""
        periods, path = self._periods, outcome["path"]
        if periods and not periods.keys().isdisjoint(path):
            at = seconds_of(outcome["at"])
            if blocked := [
                step
                for step in dict.fromkeys(path)
                if any(since <= at < until and task in scope for since, until, scope in periods.get(step, ()))
            ]:
                outcome.setdefault("blocked", blocked)


def load_blocks(connection: Connection) -> Blocks:
    query = select(blocks).order_by(blocks.c.ended, blocks.c.id.desc()).limit(REMEMBERED_PERIODS)
    return Blocks(connection.execute(query).all())


def show_block(row: AnyRow, scope: TaskScope) -> Json:
    times = {"at": iso(row.since), "expires_at": iso_or_none(row.until)}
    return {"step": row.step, "tasks": scope.shown, "reason": row.reason, "actor": row.actor, **times}


def put_block(
    connection: Connection, step: str, scope: TaskScope, until: float | None, reason: str | None, actor: str
) -> Json:
    end_expired_blocks(connection)
    same = select(blocks).where(blocks.c.step == step, blocks.c.tasks == stored(scope), ~blocks.c.ended)
    row = connection.execute(same).first()
    if row is not None and (row.until, row.reason) == (until, reason):
        return show_block(row, scope)
    terms = {"until": until, "reason": reason, "actor": actor}
    if row is not None:
        connection.execute(update(blocks).where(blocks.c.id == row.id).values(terms))
    elif connection.execute(select(func.count()).where(~blocks.c.ended)).scalar_one() >= limits.ACTIVE_BLOCKS:
        raise invalid("step", f"{limits.ACTIVE_BLOCKS:,} steps are blocked already. Lift a block first.")
    else:
        connection.execute(insert(blocks).values(step=step, tasks=stored(scope), since=time.time(), **terms))
    detail = {"expires_at": iso_or_none(until)}
    audit.record(connection, "block.set", actor, reason, detail, step=step, scope=scope)
    return show_block(connection.execute(same).one(), scope)


def lift_blocks(
    connection: Connection, step: str, only: TaskScope | None, reason: str | None, caller: Caller
) -> None:
    """The step's block of one scope, or else all those of it that the caller covers."""
    end_expired_blocks(connection)
    rows = connection.execute(select(blocks).where(blocks.c.step == step, ~blocks.c.ended)).all()
    seen = [
        row for row in rows if (part := scope_in(row.tasks).seen_by(caller.scope)) and only in (None, part)
    ]
    own = [row for row in seen if caller.scope.includes(scope_in(row.tasks))]
    if seen and not own:
        raise caller.scope.refusal("step", "and this block holds in other tasks too")
    for row in own:
        connection.execute(update(blocks).where(blocks.c.id == row.id).values(ended=True, until=time.time()))
        audit.record(
            connection, "block.lifted", caller.actor, reason, {}, step=step, scope=scope_in(row.tasks)
        )


def end_expired_blocks(connection: Connection) -> None:
    raise_global_version(connection)
    expired = update(blocks).where(~blocks.c.ended, blocks.c.until <= time.time()).values(ended=True)
    for step, tasks in connection.execute(expired.returning(blocks.c.step, blocks.c.tasks)).all():
        reason = "Its time ran out."
        audit.record(connection, "block.expired", audit.SERVICE, reason, {}, step=step, scope=scope_in(tasks))
