"""What keeps erased and trimmed outcomes from coming back: digests of their users and of their ids."""

import hashlib
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, tuple_, update

from trodden.domain.scope import TaskScope
from trodden.storage import audit
from trodden.storage.database import upsert
from trodden.storage.scopes import scope_in, stored
from trodden.storage.tables import erasures, spent_ids

DIGESTS_AT_ONCE = 1000
# An erasure that has made no progress for this long is taken up by any worker.
LEASE_SECONDS = 5
COUNTS = ("outcomes", "runs", "traces")


class Erasure(NamedTuple):
    id: int
    user: str
    scope: TaskScope
    at: float

    def covers(self, task: str, began: float) -> bool:
        """A user who returns later begins afresh."""
        return began <= self.at and task in self.scope


def digest(name: str) -> int:
    """It is stored, so it can never change."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), signed=True)


def begin(connection: Connection, user: str, scope: TaskScope, actor: str) -> Erasure:
    now = time.time()
    row = {"digest": digest(user), "tasks": stored(scope), "at": now, "actor": actor}
    work = {"name": user, "due_at": now + LEASE_SECONDS, **dict.fromkeys(COUNTS, 0)}
    number = connection.execute(insert(erasures).values(row | work).returning(erasures.c.id)).scalar_one()
    return Erasure(number, user, scope, now)


def note(connection: Connection, erasure: Erasure, **found: int) -> None:
    """Adds to its counts, and shows that a worker is at it."""
    counts = {name: erasures.c[name] + number for name, number in found.items()}
    unfinished = update(erasures).where(erasures.c.id == erasure.id, erasures.c.name.is_not(None))
    connection.execute(unfinished.values(due_at=time.time() + LEASE_SECONDS, **counts))


def finish(connection: Connection, erasure: Erasure) -> dict[str, int]:
    """Forgets the name, and gives the counts."""
    this = erasures.c.id == erasure.id
    row = connection.execute(select(erasures).where(this).with_for_update()).one()
    counts = {name: getattr(row, name) for name in COUNTS}
    if row.name is not None:
        connection.execute(update(erasures).where(this).values(name=None, due_at=None))
        audit.record(connection, "user.erased", row.actor, None, counts, scope=erasure.scope)
    return counts


def abandoned(connection: Connection) -> list[Erasure]:
    rows = connection.execute(select(erasures).where(erasures.c.due_at <= time.time()))
    return [Erasure(row.id, row.name, scope_in(row.tasks), row.at) for row in rows]


def of_users(connection: Connection, users: Iterable[str]) -> dict[str, list[Erasure]]:
    """Only those that have been erased."""
    names, found = {digest(user): user for user in users}, dict[str, list[Erasure]]()
    query = select(erasures.c.id, erasures.c.digest, erasures.c.tasks, erasures.c.at)
    for some in _batches(names):
        for number, key, tasks, at in connection.execute(query.where(erasures.c.digest.in_(some))):
            found.setdefault(names[key], []).append(Erasure(number, names[key], scope_in(tasks), at))
    return found


def spend(connection: Connection, task_id: int, ids: Collection[str], until: float | None = None) -> None:
    """Outcomes with these ids are duplicates from now on: until then, or for good."""
    if rows := [{"task_id": task_id, "digest": key, "until": until} for key in set(map(digest, ids))]:
        connection.execute(upsert(connection, spent_ids).on_conflict_do_nothing(), rows)


def spent(connection: Connection, task_id: int, ids: Iterable[str]) -> set[str]:
    names = {digest(each): each for each in ids}
    query = select(spent_ids.c.digest).where(spent_ids.c.task_id == task_id)
    return {
        names[key]
        for some in _batches(names)
        for key in connection.scalars(query.where(spent_ids.c.digest.in_(some)))
    }


def has_lapsed_ids(connection: Connection, now: float) -> bool:
    return connection.scalar(select(spent_ids.c.until).where(spent_ids.c.until <= now).limit(1)) is not None


def free_lapsed_ids(connection: Connection, now: float) -> None:
    """Some of them."""
    key = spent_ids.c.task_id, spent_ids.c.digest
    lapsed = select(*key).where(spent_ids.c.until <= now).limit(DIGESTS_AT_ONCE)
    connection.execute(delete(spent_ids).where(tuple_(*key).in_(lapsed)))


def _batches(digests: Iterable[int]) -> list[list[int]]:
    listed = list(digests)
    return [listed[start : start + DIGESTS_AT_ONCE] for start in range(0, len(listed), DIGESTS_AT_ONCE)]
