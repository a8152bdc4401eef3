"""The entries of a task's log."""

from typing import Any, NamedTuple

OUTCOME, CORRECTION, SETTINGS, LOCK = "outcome", "correction", "settings", "lock"


class Entry(NamedTuple):
    seq: int
    kind: str
    # JSON text when read from the database; its writer hands it on still parsed.
    body: Any
    # The length of that text.
    size: int
