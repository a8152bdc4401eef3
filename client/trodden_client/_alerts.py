"""What is wrong with a task, as the server has found it."""

from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlencode

from trodden_client import _cleaning as cleaning
from trodden_client._connection import Connection


@dataclass(frozen=True)
class Alert:
    id: str
    kind: str
    task: str
    step: str | None
    path: tuple[str, ...] | None
    state: str
    since: datetime
    text: str
    incident: str


def read_alerts(connection: Connection, task: str | None, state: str | None) -> list[Alert]:
    query = {"task": task and cleaning.nfc(task), "state": state, "limit": 1000}
    alerts = []
    while True:
        given = urlencode({name: value for name, value in query.items() if value is not None})
        page = connection.ask("GET", f"/v1/alerts?{given}", None, task or "")
        for item in page["items"]:
            path = None if item["path"] is None else tuple(item["path"])
            read = item | {
                "path": path,
                "since": datetime.fromisoformat(item["since"].replace("Z", "+00:00")),
            }
            alerts.append(Alert(**{name: read[name] for name in Alert.__dataclass_fields__}))
        if page["next"] is None:
            return alerts
        query["cursor"] = page["next"]
