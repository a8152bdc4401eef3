"""A case of an event log that is already stored, as it was at another time."""

from typing import Literal

import orjson

from trodden.cli.remote import Remote, segment, task_url
from trodden.domain.fields import Json

# Read off the events, so the old ones go even where the longer case has none.
_OF_THE_EVENTS = ("steps", "success", "failed_step", "cancelled")


def catch_up(remote: Remote, row: bytes) -> Literal["grown", "stored", "clash"]:
    """Corrects the stored outcome if the row is the same case with more events."""
    case = orjson.loads(row)
    target = f"{task_url(case.pop('task'))}/outcomes/{segment(case.pop('id'))}"
    if (stored := remote.find(target)) is None:
        # It was retracted, and stays so.
        return "stored"
    if not case.get("context"):
        case.pop("context", None)
    # Logs that each number their cases from 1 have the same ids for other cases.
    if case.get("at", stored["at"]) != stored["at"]:
        return "clash"
    if _has_grown(stored, case):
        remote.call("PATCH", target, dict.fromkeys(_OF_THE_EVENTS) | case)
        return "grown"
    if not any("latency_ms" in step for step in stored.get("steps", ())):
        timed = any("latency_ms" in step for step in case.get("steps", ()))
        if timed and case["path"] == stored["path"] and _untimed(case) == _untimed(stored):
            # It was imported without its steps' starts and ends.
            remote.call("PATCH", target, {field: case.get(field) for field in ("steps", "latency_ms")})
            return "grown"
    # A correction may have added what the log does not tell, such as a reward.
    agrees = all(stored.get(field, False) == value for field, value in case.items() if field != "text")
    return "stored" if agrees or _has_grown(case, stored) else "clash"


def _untimed(case: Json) -> tuple[object, ...]:
    steps = case.get("steps") or [{"name": name} for name in case["path"]]
    return case.get("success"), [step | {"latency_ms": None} for step in steps]


def _has_grown(earlier: Json, later: Json) -> bool:
    """An event that was written down late may stand between the earlier ones."""
    rest = iter(later["path"])
    return len(earlier["path"]) < len(later["path"]) and all(step in rest for step in earlier["path"])
