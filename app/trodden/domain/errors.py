"""Errors in one shape, RFC 9457's."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

MAX_FAULTS_SHOWN = 5


class Problem(Exception):
    """`detail` names the cause and the mend. `kind` is the problem's `type`, for programs to tell it by."""

    def __init__(self, status: int, kind: str, detail: str, index: int | None = None) -> None:
        super().__init__(detail)
        self.status, self.kind, self.detail = status, kind, detail
        # Which item of an array is at fault.
        self.index = index

    @property
    def headers(self) -> dict[str, str]:
        return {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(self.status, {})

    def at_item(self, index: int) -> "Problem":
        return Problem(self.status, self.kind, f"[{index}].{self.detail}", index)


def invalid(field: str, mend: str) -> Problem:
    return Problem(422, "invalid", f"{field}: {mend}")


def unknown_task(name: str) -> Problem:
    mend = "Report an outcome for it, or declare its paths with PUT /v1/tasks/{task}."
    return Problem(404, "unknown-task", f"task: there is no task named {name!r}. {mend}")


def unavailable(cause: str) -> Problem:
    return Problem(503, "unavailable", f"{cause} Try again shortly.")


def internal() -> Problem:
    return Problem(500, "internal", "The server failed, and has logged why.")


def from_faults(faults: Sequence[Mapping[str, Any]], fields: Collection[str] = ()) -> Problem:
    """Words pydantic's errors. The input is never echoed, since it may be huge or not serialisable."""
    # A misspelt field explains the missing one, so it comes first.
    ordered = sorted(faults[:100], key=lambda fault: fault["type"] != "extra_forbidden")[:MAX_FAULTS_SHOWN]
    detail = "; ".join(f"{_place(fault['loc'])}: {_mend(fault, fields)}" for fault in ordered)
    first = next(iter(ordered[0]["loc"]), None)
    printable = detail.encode(errors="backslashreplace").decode()
    return Problem(422, "invalid", printable, first if isinstance(first, int) else None)


def _place(location: Iterable[str | int]) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part[:60]}" for part in location)
    return "".join(parts).removeprefix(".") or "body"


def _mend(fault: Mapping[str, Any], fields: Collection[str]) -> str:
    if fault["type"] == "extra_forbidden":
        name = str(fault["loc"][-1])[:60]
        close = difflib.get_close_matches(name, [field for field in fields if field != name], n=1)
        return f"unknown field; did you mean {close[0]!r}?" if close else "unknown field; leave it out"
    if fault["type"] == "missing":
        return "this field is required"
    if fault["type"] == "too_long":
        return f"has too many items; the limit is {fault['ctx']['max_length']:,}"
    if fault["type"] == "too_short":
        return f"has too few items; it needs {fault['ctx']['min_length']:,} or more"
    if fault["type"] == "json_invalid" and "trailing characters" in fault["msg"]:
        return (
            "there is more after the first JSON value. Send an array, or use `trodden import` for JSON Lines."
        )
    if fault["type"] == "string_pattern_mismatch" and fault["loc"][-1] == "decision_id":
        return "this service did not issue it. Send it unchanged."
    if fault["type"] == "string_type" and fault["loc"][-1] in ("at", "expires_at"):
        return "should be an ISO 8601 time, such as 2026-03-01T12:00:00Z"
    message: str = fault["msg"].removeprefix("Value error, ")
    return message.replace("Input should", "should", 1)
