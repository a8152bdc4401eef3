"""Alerts in the database. A change and its messages to webhooks are committed together."""

import secrets
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import orjson
from sqlalchemy import Connection, delete, func, insert, or_, select, update

from trodden.alerts import outbox
from trodden.alerts.alert import Alert, Finding, Resolution, State
from trodden.alerts.judging import Changes
from trodden.domain.errors import Problem
from trodden.domain.roles import Caller
from trodden.domain.scope import TaskScope
from trodden.storage import audit, log
from trodden.storage.pages import AnyRow, Rows, read_page
from trodden.storage.scopes import within
from trodden.storage.tables import alerts, service, tasks

KEPT_SECONDS = 90 * 86_400

_ALERTS = select(alerts, tasks.c.name).join(tasks)
_OPEN = alerts.c.resolution.is_(None)


def _alert(row: AnyRow) -> Alert:
    path = None if row.path is None else tuple(orjson.loads(row.path))
    finding = Finding(row.kind, row.detail, row.step, path, orjson.loads(row.basis))
    ending = row.resolved_at, row.resolution, row.standing
    return Alert(
        row.number, row.id, row.task_id, row.name, row.incident, finding, row.seq, row.since, *ending
    )


def _where(connection: Connection, *conditions: Any) -> list[Alert]:
    return list(map(_alert, connection.execute(_ALERTS.where(*conditions).order_by(alerts.c.number))))


def numbered(connection: Connection, numbers: Collection[int]) -> list[Alert]:
    return _where(connection, alerts.c.number.in_(numbers))


def page(
    connection: Connection,
    scope: TaskScope,
    limit: int,
    before: int | None,
    task: str | None,
    state: State | None,
) -> Rows[Alert]:
    """Newest first."""
    query = _ALERTS.where(within(connection, tasks.c.name, scope))
    if before is not None:
        query = query.where(alerts.c.number < before)
    if task is not None:
        query = query.where(alerts.c.task_id == log.task_id_of(connection, task))
    if state is not None:
        query = query.where(_OPEN if state == "open" else ~_OPEN)
    rows = read_page(connection, query, limit, alerts.c.number.desc())
    return Rows(map(_alert, rows), rows.more)


def open_counts(connection: Connection) -> dict[str, int]:
    """By kind."""
    query = select(alerts.c.kind, func.count()).where(_OPEN).group_by(alerts.c.kind)
    return {row[0]: row[1] for row in connection.execute(query)}


def latest(connection: Connection, task_ids: Collection[int]) -> dict[int, list[Alert]]:
    """By task, the latest alert of each subject."""
    found: dict[int, list[Alert]] = {task_id: [] for task_id in task_ids}
    for alert in _where(connection, alerts.c.task_id.in_(task_ids), alerts.c.subject.is_not(None)):
        found[alert.task_id].append(alert)
    return found


def troubled_tasks(connection: Connection) -> list[str]:
    return list(connection.scalars(select(tasks.c.name).join(alerts).where(alerts.c.standing).distinct()))


def worth_loading(connection: Connection, written: Mapping[str, bool]) -> list[str]:
    """Of these tasks, those that exist and either are marked, or have alerts that a success can change."""
    marked = tasks.c.name.in_([name for name, is_marked in written.items() if is_marked])
    aims = (tasks.c.settings.contains(f'"{setting}":') for setting in ("goal", "baseline"))
    troubled = tasks.c.id.in_(select(alerts.c.task_id).where(alerts.c.standing))
    query = select(tasks.c.name).where(tasks.c.name.in_(written), or_(marked, troubled, *aims))
    return list(connection.scalars(query))


def apply(
    connection: Connection,
    task_id: int,
    judged: Sequence[Alert],
    version: int,
    changes: Changes,
    targets: Sequence[str],
) -> bool:
    """False if the alerts or the blocks are no longer those that the changes were judged by."""
    if _take_turn(connection) != version or (task := _hold(connection, task_id)) is None:
        return False
    if latest(connection, [task_id])[task_id] != judged:
        return False
    for alert in judged:
        if resolution := changes.ended.get(alert.number):
            _end(connection, alert, resolution, targets, seq=changes.seq, standing=False)
    for finding in changes.found:
        own = (alerts.c.task_id == task_id) & (alerts.c.subject == finding.subject)
        connection.execute(update(alerts).where(own).values(subject=None))
        row = {
            "id": secrets.token_hex(12),
            "task_id": task_id,
            "subject": finding.subject,
            "incident": finding.incident(task.name),
            "kind": finding.kind,
            "step": finding.step,
            "path": None if finding.path is None else log.to_text(finding.path),
            "detail": finding.detail,
            "basis": log.to_text(list(finding.basis)),
            "seq": changes.seq,
            "since": time.time(),
            "standing": True,
        }
        number = connection.execute(insert(alerts).values(row).returning(alerts.c.number)).scalar_one()
        outbox.add(connection, numbered(connection, [number])[0], targets)
    return True


def dismiss(
    connection: Connection, ids: Collection[str], reason: str | None, caller: Caller, targets: Sequence[str]
) -> list[Alert]:
    """One that is resolved already stays as it is."""
    _take_turn(connection)
    wanted = alerts.c.id.in_(ids) & within(connection, tasks.c.name, caller.scope)
    held = {
        task_id: _hold(connection, task_id)
        for task_id in sorted(set(connection.scalars(select(alerts.c.task_id).join(tasks).where(wanted))))
    }
    for alert in _where(connection, wanted, _OPEN):
        _end(connection, alert, "dismissed", targets, seq=log.keep_task(connection, alert.task_id))
        finding = alert.finding
        detail = {"kind": finding.kind, "step": finding.step, "path": finding.path, "alert": alert.id}
        audit.record(connection, "alert.dismissed", caller.actor, reason, detail, held[alert.task_id])
    if not (found := _where(connection, wanted)):
        raise Problem(404, "unknown-alert", "id: there is no such alert. Its task may have been deleted.")
    return found


def forget_old(connection: Connection) -> None:
    connection.execute(
        delete(alerts).where(~alerts.c.standing, alerts.c.resolved_at < time.time() - KEPT_SECONDS)
    )
    outbox.forget_old(connection)


def _take_turn(connection: Connection) -> int:
    """Alerts change seldom, and incidents span tasks, so all changes queue on one row. Gives its version."""
    version: int = connection.execute(select(service.c.version).with_for_update()).scalar_one()
    return version


def _hold(connection: Connection, task_id: int) -> AnyRow | None:
    """This holds off the task's deletion, but not its writers."""
    query = select(tasks.c.id, tasks.c.name).where(tasks.c.id == task_id)
    return connection.execute(query.with_for_update(read=True, key_share=True)).first()


def _end(
    connection: Connection, alert: Alert, resolution: Resolution, targets: Sequence[str], **columns: Any
) -> None:
    is_open = alert.resolution is None
    if is_open:
        columns |= {"resolution": resolution, "resolved_at": time.time()}
    connection.execute(update(alerts).where(alerts.c.number == alert.number).values(columns))
    if is_open:
        outbox.add(connection, alert._replace(resolution=resolution), targets)
