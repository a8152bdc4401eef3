"""Reading a task's outcomes back, and erasing what a user left."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlencode

from trodden_client import _cleaning as cleaning
from trodden_client._connection import Connection

# An erasure looks through every task, so it gets far longer than a recommendation does.
ERASING_SECONDS = 600


def read_outcomes(
    connection: Connection, address: str, task: str, wanted: dict[str, str | bool | datetime | None]
) -> Iterator[dict[str, Any]]:
    query = {name: _spelt(value) for name, value in wanted.items() if value is not None} | {"limit": "1000"}
    while True:
        page = connection.ask("GET", f"{address}/outcomes?{urlencode(query)}", None, task)
        yield from page["items"]
        if page["next"] is None:
            return
        query["cursor"] = page["next"]


def _spelt(value: str | bool | datetime) -> str:
    if isinstance(value, datetime):
        return value.astimezone().isoformat()
    return str(value).lower() if isinstance(value, bool) else cleaning.nfc(value)


def erase(connection: Connection, kind: str, name: str) -> Any:
    # Dots too, or a name such as ".." would be read as a step up the URL.
    spelt = quote(cleaning.nfc(name), safe="").replace(".", "%2E")
    return connection.send("DELETE", f"/v1/{kind}/{spelt}", None, ERASING_SECONDS, "")
