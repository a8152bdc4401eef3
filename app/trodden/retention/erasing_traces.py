"""Taking a user's spans out of the traces that are held. A span names its user itself, or by a decision."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Collection, Sequence

import orjson
from sqlalchemy import Connection, delete, select, update

from trodden.domain.decision import Decision, Signer
from trodden.domain.errors import Problem
from trodden.domain.fields import Json
from trodden.domain.report import DECIDED_AT
from trodden.domain.scope import TaskScope
from trodden.domain.times import seconds_of
from trodden.imports.traces.runs import read_trace
from trodden.imports.traces.spans import Span
from trodden.storage import erasures
from trodden.storage.erasures import Erasure
from trodden.storage.log import names_user, to_text
from trodden.storage.scopes import scope_in
from trodden.storage.tables import spans, traces

TRACES_AT_ONCE = 200
_DECISION_ID = re.compile(r'"decision_id":"([^"]+)"')


def suspects(connection: Connection, user: str, signer: Signer, after: str) -> tuple[set[str], str | None]:
    """Of the next few traces, those that may be theirs; and where to go on from, if anywhere."""
    page = select(traces.c.id).where(traces.c.id > after).order_by(traces.c.id).limit(TRACES_AT_ONCE)
    if not (ids := connection.scalars(page).all()):
        return set(), None
    query = select(spans.c.trace_id).where(spans.c.trace_id.in_(ids))
    found = set(connection.scalars(query.where(names_user(spans.c.body, user))))
    decided = query.add_columns(spans.c.body).where(spans.c.body.contains('"decision_id":', autoescape=True))
    for trace_id, body in connection.execute(decided):
        decisions = (_redeemed(signer, each) for each in _DECISION_ID.findall(body))
        if any(decision and decision.user == user for decision in decisions):
            found.add(trace_id)
    return found, ids[-1]


def late(
    connection: Connection, signer: Signer, found: Sequence[tuple[str, Json]]
) -> dict[Erasure, set[str]]:
    """Of these traces and their outcomes: by erasure, the traces that hold a run from before it."""
    runs = []
    for trace_id, outcome in found:
        user, began = outcome.get("user"), seconds_of(outcome["at"]) if "at" in outcome else math.inf
        if decision := _redeemed(signer, outcome["decision_id"]) if "decision_id" in outcome else None:
            user, began = user or decision.user, min(began, decision.carried.get(DECIDED_AT, 0.0))
        if user is not None:
            runs.append((trace_id, user, outcome["task"], began))
    erased, covered = erasures.of_users(connection, {user for _, user, _, _ in runs}), defaultdict(set)
    for trace_id, user, task, began in runs:
        for erasure in erased.get(user, ()):
            if erasure.covers(task, began):
                covered[erasure].add(trace_id)
    return covered


def erase(connection: Connection, erasure: Erasure, signer: Signer, trace_ids: Collection[str]) -> None:
    held = select(traces.c.id, traces.c.counted, traces.c.tasks).where(traces.c.id.in_(trace_ids))
    changed = 0
    for trace_id, counted, tasks in connection.execute(held.order_by(traces.c.id).with_for_update()).all():
        own, this = spans.c.trace_id == trace_id, traces.c.id == trace_id
        bodies = {row.id: row.body for row in connection.execute(select(spans).where(own))}
        try:
            doomed, outcome_ids = _theirs(
                trace_id, list(map(Span.unpacked, bodies.values())), scope_in(tasks), erasure, signer
            )
        except Exception:
            # It is damaged, and would never be counted.
            doomed, outcome_ids = set(bodies), []
        changed += bool(doomed)
        if len(doomed) == len(bodies):
            connection.execute(delete(traces).where(this))
        elif doomed:
            connection.execute(delete(spans).where(own, spans.c.id.in_(doomed)))
            left = {key: outcome for key, outcome in orjson.loads(counted).items() if key not in outcome_ids}
            columns = {"spans": len(bodies) - len(doomed), "counted": to_text(left), "due_at": time.time()}
            connection.execute(update(traces).where(this).values(columns))
    erasures.note(connection, erasure, traces=changed)


def _theirs(
    trace_id: str, held: Sequence[Span], senders: TaskScope, erasure: Erasure, signer: Signer
) -> tuple[set[str], list[str]]:
    """The spans that must go, and the ids of their outcomes. Other users' runs in the trace stay."""

    def is_theirs(fields: Json, task: str | None) -> bool:
        decision = _redeemed(signer, fields["decision_id"]) if "decision_id" in fields else None
        task = fields.get("task") or (decision.task if decision else task)
        covered = erasure.scope.includes(senders) if task is None else task in erasure.scope
        return covered and erasure.user in (fields.get("user"), decision and decision.user)

    runs = read_trace(trace_id, held).runs
    verdicts = {span_id: is_theirs(run.outcome, run.task) for run in runs for span_id in run.span_ids}
    by_id = {span.id: span for span in held}

    def verdict(span: Span) -> bool | None:
        """That of the nearest run round it."""
        seen, at = set(), span.id
        while at not in verdicts and at in by_id and at not in seen:
            seen.add(at)
            at = by_id[at].parent
        verdicts.update(dict.fromkeys(seen, verdicts[at]) if at in verdicts else {})
        return verdicts.get(at)

    own = [run.outcome["id"] for run in runs if is_theirs(run.outcome, run.task)]
    if own and len(own) == len(runs):
        return set(by_id), own
    doomed = {
        span.id
        for span in held
        if (found := verdict(span)) or (found is None and is_theirs(span.defaults | span.marks, None))
    }
    # With no run yet, the rest of the trace is what they were doing.
    return (set(by_id) if doomed and not runs else doomed), own


def _redeemed(signer: Signer, decision_id: str) -> Decision | None:
    try:
        return signer.redeem(decision_id)
    except Problem:
        return None
