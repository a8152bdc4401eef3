"""A path as people type it."""

import difflib
import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

# The dashboard writes a chevron, and people copy from it.
SEPARATOR = re.compile("->|[>›→]")


def path_from_text(text: str) -> list[str]:
    """`fetch > parse`; or a JSON list, for names that hold a separator."""
    with suppress(ValueError, RecursionError):
        if isinstance(steps := json.loads(text), list):
            return steps
    return [step.strip() for step in SEPARATOR.split(text)] if text.strip() else []


def doubt_about(path: Iterable[str], known: Collection[str]) -> str | None:
    """Questions the first step that is not known."""
    for step in path:
        if step not in known:
            close = difflib.get_close_matches(step, known, n=1)
            mend = f"Did you mean {close[0]!r}?" if close else "Check its spelling."
            return f"the task has never run or declared a step {step!r}. {mend}"
    return None
