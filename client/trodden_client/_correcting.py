"""Changing an outcome that was reported."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypedDict
from urllib.parse import quote

from trodden_client._cleaning import position_or_name
from trodden_client._connection import encode
from trodden_client._core import EXIT_SECONDS, Core
from trodden_client._errors import Refused, Unavailable
from trodden_client._outbox import SEND_TIMEOUT, TRIES_AT_CLOSE


class Correction(TypedDict, total=False):
    success: bool | None
    failed_step: int | str | None
    reward: float | None
    cost: float | None
    latency_ms: float | None
    expert: bool | None
    cancelled: bool | None


_READERS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("success", "expert", "cancelled"), bool),
    **dict.fromkeys(("reward", "cost", "latency_ms"), float),
    "failed_step": position_or_name,
}


def correct(core: Core, task: str, address_of_task: str, id: str, fields: Correction) -> None:
    if unknown := sorted(fields.keys() - _READERS.keys()):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}; a correction has {', '.join(_READERS)}")
    if id in ("", ".", ".."):
        raise ValueError("an outcome's id cannot be empty, '.' or '..'")
    body = {name: None if value is None else _READERS[name](value) for name, value in fields.items()}
    target = f"{address_of_task}/outcomes/{quote(id, safe='')}"
    send = partial(core.connection.send, "PATCH", target, encode(body), SEND_TIMEOUT, task)
    try:
        send()
        return
    except Refused as refusal:
        if refusal.status != 404:
            raise
    if not core.outbox.flush(EXIT_SECONDS, TRIES_AT_CLOSE):
        raise Unavailable("Nothing was corrected: the outcome may be among the reports that still wait.")
    send()
