"""What webhooks have yet to be told: a row for each change of an alert and each webhook.

The rows of an incident go out together, and in order. A worker claims them by giving them a message's id and
putting off their time, so no other sends them unless it dies.
"""

import secrets
import time
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from trodden.alerts.alert import Alert, State
from trodden.storage.tables import alert_messages as rows
from trodden.storage.tables import alerts

# An incident's start and its end wait only for the tasks that are judged with them. What comes between waits
# longer, so that a spreading outage is a few messages and not one for each task.
PROMPT_SECONDS, GATHER_SECONDS = 1.0, 30.0
# Well over the time that an attempt may take.
CLAIM_SECONDS = 30
LONGEST_WAIT_SECONDS, GIVE_UP_SECONDS = 600, 86_400
ALERTS_PER_MESSAGE = 500


class Message(NamedTuple):
    id: str
    state: State
    numbers: list[int]
    # How many of the incident's alerts were open after the last of these changes.
    still_open: int
    attempts: int
    made_at: float


def add(connection: Connection, alert: Alert, targets: Sequence[str]) -> None:
    if not targets:
        return
    is_open = (alerts.c.incident == alert.incident) & alerts.c.resolution.is_(None)
    still_open, now = connection.execute(select(func.count()).where(is_open)).scalar_one(), time.time()
    is_edge = still_open == (1 if alert.state == "open" else 0)
    row = {
        "alert": alert.number,
        "task_id": alert.task_id,
        "incident": alert.incident,
        "state": alert.resolution or "open",
        "still_open": still_open,
        "made_at": now,
        "due_at": now + (PROMPT_SECONDS if is_edge else GATHER_SECONDS),
        "attempts": 0,
    }
    connection.execute(insert(rows), [row | {"target": target} for target in targets])


def due_incidents(connection: Connection, target: str) -> list[str]:
    """The oldest first. One whose message waits for a retry is not due, whatever has come since."""
    own, now = rows.c.target == target, time.time()
    waiting = select(rows.c.incident).where(own, rows.c.message.is_not(None), rows.c.due_at > now)
    due = select(rows.c.incident).where(own, rows.c.due_at <= now, rows.c.incident.not_in(waiting))
    return list(
        connection.scalars(due.group_by(rows.c.incident).order_by(func.min(rows.c.number)).limit(100))
    )


def claim(connection: Connection, target: str, incident: str) -> Message | None:
    """The incident's next message, unless another worker has it."""
    own = select(rows).where(rows.c.target == target, rows.c.incident == incident).order_by(rows.c.number)
    waiting, now = connection.execute(own.with_for_update()).all(), time.time()
    taken = [row for row in waiting if row.message is not None]
    if not any(row.due_at <= now for row in taken or waiting):
        return None
    taken = taken or list(takewhile(lambda row: row.state == waiting[0].state, waiting[:ALERTS_PER_MESSAGE]))
    first, last = taken[0], taken[-1]
    id, attempts = first.message or f"msg_{secrets.token_hex(12)}", first.attempts + 1
    claimed = update(rows).where(rows.c.number.in_([row.number for row in taken]))
    connection.execute(claimed.values(message=id, attempts=attempts, due_at=now + CLAIM_SECONDS))
    state: State = "open" if first.state == "open" else "resolved"
    return Message(id, state, [row.alert for row in taken], last.still_open, attempts, first.made_at)


def settle(connection: Connection, message: Message, is_done: bool) -> None:
    own = rows.c.message == message.id
    wait = min(2 ** (message.attempts - 1), LONGEST_WAIT_SECONDS)
    connection.execute(
        delete(rows).where(own) if is_done else update(rows).where(own).values(due_at=time.time() + wait)
    )


def forget_old(connection: Connection) -> None:
    """Those for a webhook that is no longer configured."""
    connection.execute(delete(rows).where(rows.c.made_at < time.time() - 7 * GIVE_UP_SECONDS))
