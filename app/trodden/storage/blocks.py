"""Blocks: a tool taken out of every task for a while."""

import math
import time
from collections.abc import Sequence

from sqlalchemy import Connection, func, insert, select, update

from trodden.domain import limits
from trodden.domain.errors import invalid
from trodden.domain.fields import Json
from trodden.domain.times import iso, iso_or_none, seconds_of
from trodden.storage import audit
from trodden.storage.global_version import raise_global_version
from trodden.storage.log import AnyRow
from trodden.storage.tables import blocks

REMEMBERED_PERIODS = 5000


class Blocks:
    """The blocks in force and the latest ended ones, as a worker holds them."""

    def __init__(self, rows: Sequence[AnyRow]) -> None:
        self._standing = [row for row in rows if not row.ended]
        self._periods: dict[str, list[tuple[float, float]]] = {}
        for row in rows:
            self._periods.setdefault(row.step, []).append((row.since, row.until or math.inf))
        self._steps: frozenset[str] = frozenset()
        self._steps_until = 0.0

    def in_force(self, now: float) -> list[AnyRow]:
        return [row for row in self._standing if row.until is None or now < row.until]

    def steps(self, now: float) -> frozenset[str]:
        if now >= self._steps_until:
            rows = self.in_force(now)
            self._steps = frozenset(row.step for row in rows)
            self._steps_until = min((row.until or math.inf for row in rows), default=math.inf)
        return self._steps

    def any_expired(self, now: float) -> bool:
        return len(self.steps(now)) < len(self._standing)

    def mark(self, outcome: Json) -> None:
        """Writes into the outcome which of its steps were blocked, so that folding it needs no blocks."""
        periods, path = self._periods, outcome["path"]
        if periods and not periods.keys().isdisjoint(path):
            at = seconds_of(outcome["at"])
            steps = dict.fromkeys(path)
            if blocked := [
                s for s in steps if any(since <= at < until for since, until in periods.get(s, ()))
            ]:
                outcome.setdefault("blocked", blocked)


def load_blocks(connection: Connection) -> Blocks:
    query = select(blocks).order_by(blocks.c.ended, blocks.c.id.desc()).limit(REMEMBERED_PERIODS)
    return Blocks(connection.execute(query).all())


def show_block(row: AnyRow) -> Json:
    times = {"at": iso(row.since), "expires_at": iso_or_none(row.until)}
    return {"step": row.step, "reason": row.reason, "actor": row.actor, **times}


def put_block(connection: Connection, step: str, until: float | None, reason: str | None, actor: str) -> Json:
    end_expired_blocks(connection)
    row = connection.execute(select(blocks).where(blocks.c.step == step, ~blocks.c.ended)).first()
    if row is not None and (row.until, row.reason) == (until, reason):
        return show_block(row)
    terms = {"until": until, "reason": reason, "actor": actor}
    if row is not None:
        connection.execute(update(blocks).where(blocks.c.id == row.id).values(terms))
    elif connection.execute(select(func.count()).where(~blocks.c.ended)).scalar_one() >= limits.ACTIVE_BLOCKS:
        raise invalid("step", f"{limits.ACTIVE_BLOCKS:,} steps are blocked already. Lift a block first.")
    else:
        connection.execute(insert(blocks).values(step=step, since=time.time(), **terms))
    audit.record(connection, "block.set", actor, reason, {"expires_at": iso_or_none(until)}, step=step)
    return show_block(connection.execute(select(blocks).where(blocks.c.step == step, ~blocks.c.ended)).one())


def lift_block(connection: Connection, step: str, reason: str | None, actor: str) -> None:
    end_expired_blocks(connection)
    lifted = (
        update(blocks).where(blocks.c.step == step, ~blocks.c.ended).values(ended=True, until=time.time())
    )
    if connection.execute(lifted).rowcount:
        audit.record(connection, "block.lifted", actor, reason, {}, step=step)


def end_expired_blocks(connection: Connection) -> None:
    raise_global_version(connection)
    expired = update(blocks).where(~blocks.c.ended, blocks.c.until <= time.time()).values(ended=True)
    for step in connection.scalars(expired.returning(blocks.c.step)).all():
        audit.record(connection, "block.expired", audit.SERVICE, "Its time ran out.", {}, step=step)
