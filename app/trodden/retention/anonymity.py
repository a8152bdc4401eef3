"""What is kept of an outcome past its time: what it teaches, and nothing that is one user's own."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

import orjson

from trodden.domain.distil.facts import signature
from trodden.domain.fields import Json
from trodden.storage.erasures import digest

# A value is nobody's own once so many users have had it. An outcome without a user counts as its job's.
LEAST_USERS = 3
MAX_SHARED = 5000
# Of a number that is not shared. It keeps its rank, and is no longer an account's or a telephone's.
DIGITS = 2
# A field that is not listed goes, so a new one cannot leak.
_KEPT = (
    *("path", "success", "failed_step", "done", "reward", "cost", "latency_ms", "at", "text_features"),
    *("expert", "cancelled", "gave_up", "imported", "mode", "recommended", "blocked", "baseline_trial"),
)


class Anonymiser:
    def __init__(self, witnesses: Iterable[Json], known: Iterable[int] = ()) -> None:
        """Values are shared if they are `known` to be, or if the `witnesses` show it."""
        holders, users = defaultdict[int, set[Hashable]](set), set()
        for outcome in witnesses:
            holder = outcome.get("user") or outcome.get("job") or outcome.get("id")
            users.add(outcome.get("user"))
            for value in _values(outcome):
                holders[value].add(holder)
        found = [value for value, who in holders.items() if len(who) >= LEAST_USERS]
        # Digests, the latest last.
        self.shared = dict.fromkeys(
            reversed(list(dict.fromkeys([*found, *reversed(list(known))]))[:MAX_SHARED])
        )
        self._users = users

    def anonymous(self, outcome: Json) -> Json:
        kept = {field: outcome[field] for field in _KEPT if field in outcome}
        context = {key: self._kept_value(key, value) for key, value in outcome.get("context", {}).items()}
        kept["context"] = {key: value for key, value in context.items() if value is not None}
        if "steps" in outcome:
            # An error may be all that says that its step failed.
            kept["steps"] = [
                self._without_own_error({"success": False} | step if step.get("error") else step)
                for step in outcome["steps"]
            ]
        if "tried" in outcome:
            kept["tried"] = list(map(self._without_own_error, outcome["tried"]))
        return kept

    def _kept_value(self, key: str, value: object) -> object:
        if _digest(key, value) in self.shared:
            return None if value in self._users else value
        if _is_number(value) and _digest(key) in self.shared:
            return float(f"{value:.{DIGITS}g}")
        return None

    def _without_own_error(self, told: Json) -> Json:
        kind = signature(told["error"]) if told.get("error") else None
        rest = {field: value for field, value in told.items() if field != "error"}
        return rest | {"error": kind} if kind and _digest(None, kind) in self.shared else rest


def _is_number(value: object) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def _digest(*parts: object) -> int:
    return digest(orjson.dumps(parts).decode())


def _values(outcome: Json) -> Iterator[int]:
    for key, value in outcome.get("context", {}).items():
        yield _digest(key, value)
        if _is_number(value):
            yield _digest(key)
    for told in (*outcome.get("steps", ()), *outcome.get("tried", ())):
        if told.get("error"):
            yield _digest(None, signature(told["error"]))
