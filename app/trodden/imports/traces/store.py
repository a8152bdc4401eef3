"""The spans in the database. Any worker may add to a trace, and any worker may count it."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, Double, bindparam, case, delete, func, select, update

from trodden.domain.errors import unavailable
from trodden.domain.fields import Json
from trodden.domain.scope import TaskScope
from trodden.imports.traces.spans import Span
from trodden.storage import tallies
from trodden.storage.database import upsert
from trodden.storage.log import to_text
from trodden.storage.scopes import scope_in, stored
from trodden.storage.tables import spans, traces
from trodden.storage.tallies import Line

# Past the first limit, a trace still takes the spans that say something.
PLAIN_SPANS_IN_TRACE, SPANS_IN_TRACE = 10_000, 12_000
KEEP_FINISHED_SECONDS, KEEP_UNFINISHED_SECONDS = 3600, 24 * 3600
# A trace whose worker died is taken up again after this long. Counting twice is harmless.
LEASE_SECONDS = 3
MAX_BACKLOG_SECONDS = 60
TRACES_AT_ONCE, SPANS_AT_ONCE = 500, 20_000

_THIS_TRACE = traces.c.id == bindparam("trace")

# By outcome id, or empty for a trace's loose spans: the lines that it adds to.
Tally = dict[str, Counter[Line]]


class Claimed(NamedTuple):
    id: str
    counted: Json
    # Another worker began on it, and may have reported more than `counted` says.
    taken_over: bool
    # Each span's id, arrival and packed body.
    spans: list[tuple[str, float, str]]
    tally: Tally
    # That of the key that sent it.
    scope: TaskScope


class Counted(NamedTuple):
    trace: Claimed
    counted: Json
    due_at: float | None
    keep_until: float
    tally: Tally


def add_spans(
    connection: Connection,
    sent: dict[str, dict[str, Span]],
    received: Counter[Line],
    scope: TaskScope,
    now: float,
    wait: float,
) -> int:
    """Takes spans by trace and id, and returns how many found no room."""
    if (due := next_due(connection)) is not None and due < now - MAX_BACKLOG_SECONDS:
        raise unavailable("Spans are arriving faster than their runs are counted.")
    if (tasks := stored(scope)) is not None:
        # Senders choose the ids, so each scope has traces of its own, which no other can add to.
        suffix = hashlib.blake2b(tasks.encode(), digest_size=12).hexdigest()
        sent = {f"{trace_id}.{suffix}": own for trace_id, own in sent.items()}
    # Touching the rows locks them: in order, so that two workers cannot wait for each other.
    hold = upsert(connection, traces).on_conflict_do_update(
        index_elements=["id"], set_={"spans": traces.c.spans}
    )
    fresh = [{"id": trace_id, "spans": 0, "keep_until": now, "tasks": tasks} for trace_id in sorted(sent)]
    rows, refused = [], Counter[Line]()
    for trace_id, held in connection.execute(hold.returning(traces.c.id, traces.c.spans), fresh).all():
        taken = list(sent[trace_id].values())
        if held + len(taken) > PLAIN_SPANS_IN_TRACE:
            known = set(connection.scalars(select(spans.c.id).where(spans.c.trace_id == trace_id)))
            new = [span for span in taken if span.id not in known]
            taken = _fitting(new, held)
            fitted = {span.id for span in taken}
            refused.update(Line(span.source, "", "trace-full") for span in new if span.id not in fitted)
        rows += [{"trace_id": trace_id, "id": it.id, "arrived_at": now, "body": it.packed()} for it in taken]
    insert = upsert(connection, spans).on_conflict_do_nothing().returning(spans.c.trace_id)
    if added := Counter(connection.scalars(insert, rows) if rows else ()):
        grown = (
            update(traces)
            .where(_THIS_TRACE)
            .values(
                spans=traces.c.spans + bindparam("added"), due_at=func.coalesce(traces.c.due_at, now + wait)
            )
        )
        connection.execute(grown, [{"trace": trace_id, "added": n} for trace_id, n in added.items()])
    tallies.add(connection, tallies.day_of(now), scope, received + refused, now)
    return refused.total()


def _fitting(new: list[Span], held: int) -> list[Span]:
    taken: list[Span] = []
    for span in new:
        plain = span.role in ("other", "chain") and span.parent and not span.marks
        if held + len(taken) < (PLAIN_SPANS_IN_TRACE if plain else SPANS_IN_TRACE):
            taken.append(span)
    return taken


def next_due(connection: Connection) -> float | None:
    due: float | None = connection.scalar(select(func.min(traces.c.due_at)))
    return due


def claim_due(connection: Connection, now: float) -> list[Claimed]:
    due = select(traces).where(traces.c.due_at <= now).order_by(traces.c.due_at).limit(TRACES_AT_ONCE)
    claimed: dict[str, Claimed] = {}
    size = 0
    for row in connection.execute(due.with_for_update(skip_locked=True)).all():
        if size < SPANS_AT_ONCE:
            claimed[row.id] = Claimed(
                row.id,
                orjson.loads(row.counted),
                row.claimed,
                [],
                _tally_in(row.tallied)[1],
                scope_in(row.tasks),
            )
            size += row.spans
    if claimed:
        lease = {"due_at": now + LEASE_SECONDS, "claimed": True}
        connection.execute(update(traces).where(traces.c.id.in_(claimed)).values(lease))
        for trace_id, *span in connection.execute(select(spans).where(spans.c.trace_id.in_(claimed))):
            claimed[trace_id].spans.append(tuple(span))
    return list(claimed.values())


def release(connection: Connection, done: Sequence[Counted], now: float) -> None:
    # Read under the rows' locks, so that a trace which two workers counted is tallied once.
    held = select(traces.c.id, traces.c.tallied).where(traces.c.id.in_([each.trace.id for each in done]))
    before = {
        row.id: _tally_in(row.tallied)
        for row in connection.execute(held.order_by(traces.c.id).with_for_update())
    }
    # A trace that grew meanwhile is due again at once.
    due_at = case((traces.c.spans == bindparam("seen"), bindparam("due", type_=Double)), else_=now)
    change = (
        update(traces)
        .where(_THIS_TRACE)
        .values(claimed=False, counted=bindparam("made"), due_at=due_at, keep_until=bindparam("keep"))
        .values(tallied=bindparam("tally"))
    )
    rows, changes = [], defaultdict[tuple[int, TaskScope], Counter[Line]](Counter)
    for trace, counted, due, keep, tally in done:
        day, old = before.get(trace.id, (None, {}))
        day = day or tallies.day_of(now)
        for lines in old.values():
            changes[day, trace.scope].subtract(lines)
        for lines in tally.values():
            changes[day, trace.scope].update(lines)
        listed = {key: [[*line, amount] for line, amount in lines.items()] for key, lines in tally.items()}
        rows.append(
            {"trace": trace.id, "seen": len(trace.spans), "made": to_text(counted), "due": due, "keep": keep}
            | {"tally": to_text({"day": day, "lines": listed})}
        )
    connection.execute(change, rows)
    for day, scope in sorted(changes):
        tallies.add(connection, day, scope, changes[day, scope], now)


def _tally_in(text: str) -> tuple[int | None, Tally]:
    stored = orjson.loads(text)
    return stored.get("day"), {
        key: Counter({Line(*line): amount for *line, amount in lines})
        for key, lines in stored.get("lines", {}).items()
    }


def look_again(connection: Connection, trace_ids: Collection[str], now: float) -> None:
    for trace_id in sorted(trace_ids):
        due_at = func.coalesce(traces.c.due_at, now)
        connection.execute(update(traces).where(traces.c.id == trace_id).values(due_at=due_at))


def spans_held(connection: Connection) -> int:
    return int(connection.scalar(select(func.sum(traces.c.spans))) or 0)


def forget_some(connection: Connection, now: float, excess: int) -> int:
    """Drops traces whose time is up, and then those nearest to it, until `excess` spans have gone.

    Returns how many spans went. A trace that is still to be looked at always stays.
    """
    idle = select(traces.c.id, traces.c.spans, traces.c.keep_until).where(traces.c.due_at.is_(None))
    soonest = idle.order_by(traces.c.keep_until).limit(TRACES_AT_ONCE).with_for_update(skip_locked=True)
    doomed, gone = [], 0
    for trace_id, size, keep_until in connection.execute(soonest).all():
        if gone >= SPANS_AT_ONCE or (keep_until > now and gone >= excess):
            break
        doomed.append(trace_id)
        gone += size
    if doomed:
        connection.execute(delete(traces).where(traces.c.id.in_(doomed)))
    return gone
