"""The entries of a task's log."""

from typing import Any, NamedTuple

OUTCOME, CORRECTION, SETTINGS, LOCK = "outcome", "correction", "settings", "lock"
# An outcome past its time, which still teaches but names nobody; and an entry that has been emptied.
EXPIRED, VOID = "expired", "void"
# Earlier entries have changed, so whatever was folded from them must be built again.
REWRITE = "rewrite"


class Entry(NamedTuple):
    seq: int
    kind: str
    # JSON text when read from the database; its writer hands it on still parsed.
    body: Any
    # The length of that text.
    size: int
