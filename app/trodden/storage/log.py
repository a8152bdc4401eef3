"""Each task's append-only log, which is the truth that memory is folded from."""

import time
from typing import Any, NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, func, insert, literal_column, or_, select, update

from trodden.domain.entries import CORRECTION, Entry
from trodden.domain.errors import unknown_task
from trodden.storage.database import upsert
from trodden.storage.pages import PAGE_BYTES, Rows, read_page
from trodden.storage.pages import AnyRow as AnyRow
from trodden.storage.tables import log, tasks

TAIL_ROWS = 2000
SPANS_PER_QUERY = 200
# Spelt out, since a parameter would not lead the database to the index of corrections.
IS_CORRECTION = log.c.kind == literal_column(f"'{CORRECTION}'")


class Appended(NamedTuple):
    task_id: int
    task: str
    # Where the log now ends. A retry adds no entries, yet its worker must count what came before.
    end: int
    entries: list[Entry]


def to_text(value: Any) -> str:
    return orjson.dumps(value).decode()


def names_user(text: ColumnElement[str], user: str) -> ColumnElement[bool]:
    """Whether the JSON has them as a `user`, at any depth. It works on a damaged row too."""
    # Not LIKE, which ignores case on SQLite.
    return func.replace(text, f'"user":{to_text(user)}', "") != text


def find_task(connection: Connection, name: str) -> AnyRow | None:
    return connection.execute(select(tasks).where(tasks.c.name == name)).first()


def task_id_of(connection: Connection, name: str) -> int:
    task_id: int | None = connection.scalar(select(tasks.c.id).where(tasks.c.name == name))
    if task_id is None:
        raise unknown_task(name)
    return task_id


def hold_task(connection: Connection, name: str, create: bool = False) -> AnyRow:
    """The task's row, locked against other writers until the transaction ends."""
    if create:
        fresh = upsert(connection, tasks).values(name=name, seq=0, outcomes=0, created_at=time.time())
        # Touching the row locks it, so it cannot be deleted before it is read.
        connection.execute(fresh.on_conflict_do_update(index_elements=["name"], set_={"seq": tasks.c.seq}))
    query = select(tasks).where(tasks.c.name == name).with_for_update(key_share=True)
    row = connection.execute(query).first()
    if row is None:
        raise unknown_task(name)
    return row


def append(connection: Connection, task: AnyRow, kind: str, body: Any, **columns: Any) -> Appended:
    """Adds one entry for a held task, and changes the columns of its row that repeat it."""
    change = update(tasks).where(tasks.c.id == task.id).values(seq=tasks.c.seq + 1, **columns)
    seq = connection.execute(change.returning(tasks.c.seq)).scalar_one()
    text = to_text(body)
    connection.execute(insert(log).values(task_id=task.id, seq=seq, kind=kind, body=text))
    return Appended(task.id, task.name, seq, [Entry(seq, kind, body, len(text))])


def unchanged(task: AnyRow) -> Appended:
    return Appended(task.id, task.name, task.seq, [])


def tail(connection: Connection, task_id: int, after: int) -> list[Entry]:
    """A page of the next entries."""
    query = select(log.c.seq, log.c.kind, log.c.body).where(log.c.task_id == task_id, log.c.seq > after)
    rows = read_page(connection, query, TAIL_ROWS, log.c.seq)
    return [Entry(seq, kind, body, len(body)) for seq, kind, body in rows]


def stretches(connection: Connection, spans: list[tuple[int, int, int]]) -> dict[int, list[Entry]]:
    """By task, a page of the entries of each (task id, first `seq`, last `seq`). The rest is for `tail`."""
    found: dict[int, list[Entry]] = {}
    size = 0
    for start in range(0, len(spans), SPANS_PER_QUERY):
        wanted = (
            (log.c.task_id == task_id) & log.c.seq.between(first, last)
            for task_id, first, last in spans[start : start + SPANS_PER_QUERY]
        )
        query = select(log.c.task_id, log.c.seq, log.c.kind, log.c.body).where(or_(*wanted))
        # Sorted here, since to sort them the database would read them all.
        for task_id, seq, kind, body in sorted(read_page(connection, query, 2 * TAIL_ROWS)):
            found.setdefault(task_id, []).append(Entry(seq, kind, body, len(body)))
            size += len(body)
        if size >= PAGE_BYTES:
            break
    return found


def ends(connection: Connection, task_ids: list[int]) -> dict[int, int]:
    """The last `seq` of those of these tasks that still exist."""
    found: dict[int, int] = {}
    for start in range(0, len(task_ids), 5000):
        query = select(tasks.c.id, tasks.c.seq).where(tasks.c.id.in_(task_ids[start : start + 5000]))
        found.update((task_id, seq) for task_id, seq in connection.execute(query))
    return found


def task_rows(connection: Connection, after: str, limit: int, *where: Any) -> Rows[AnyRow]:
    """In order of name. Settings are left out, since a declaration can be large."""
    query = select(tasks.c.id, tasks.c.name, tasks.c.seq, tasks.c.outcomes, tasks.c.lock)
    return read_page(connection, query.where(tasks.c.name > after, *where), limit, tasks.c.name)


def keep_task(connection: Connection, task_id: int) -> int | None:
    """Where the task's log ends, if it exists. This holds off its deletion, but not its writers."""
    query = select(tasks.c.seq).where(tasks.c.id == task_id).with_for_update(read=True, key_share=True)
    end: int | None = connection.scalar(query)
    return end


def last_rewrite(connection: Connection, task_id: int) -> int | None:
    """After `keep_task`, this holds until the transaction ends."""
    seq: int | None = connection.scalar(select(tasks.c.rewritten).where(tasks.c.id == task_id))
    return seq


def corrections_after(connection: Connection, task_id: int, seq: int) -> list[tuple[int, int]]:
    """The `seq` of each, and of its outcome. Only a correction's beginning is read, which is `{"seq":N,`."""
    query = select(log.c.seq, func.substr(log.c.body, len('{"seq":') + 1, 20))
    rows = connection.execute(query.where(log.c.task_id == task_id, log.c.seq > seq, IS_CORRECTION))
    starts = ((entry, str(text).partition(",")[0]) for entry, text in rows)
    return [(entry, int(digits) if digits.isdecimal() else 0) for entry, digits in starts]


def news(connection: Connection, positions: dict[int, int]) -> tuple[dict[int, int], dict[int, list[Entry]]]:
    """For tasks known up to these positions: where their logs end, and the shorter tails."""
    found = ends(connection, list(positions))
    spans, room = [], 2 * TAIL_ROWS
    # The shortest first: a lock is one entry, and must not be crowded out by bulk.
    for behind, task_id in sorted((end - positions[task_id], task_id) for task_id, end in found.items()):
        if 0 < behind <= min(room, TAIL_ROWS):
            spans.append((task_id, positions[task_id] + 1, found[task_id]))
            room -= behind
    return found, stretches(connection, spans)
