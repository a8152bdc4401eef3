"""What the client raises, and which of the caller's exceptions are not failures."""

import concurrent.futures
import re

# By name, so that LangGraph need not be installed.
_GRAPH_SIGNALS = {("langgraph.errors", "GraphBubbleUp"), ("langgraph.errors", "NodeCancelledError")}
NEWER_FIELDS = ("tried", "attempts", "job", "text", "embedding", "gave_up")
_UNKNOWN_FIELD = re.compile(rf"(\[\d+\]\.)?({'|'.join(NEWER_FIELDS)}): unknown field")


class TroddenError(Exception):
    """No path could be given."""


class Unavailable(TroddenError):
    """The server gave no answer, and no known path fits."""


class Refused(TroddenError):
    """The server said no. `type` is such as "locked", "no-path", "off-path", "unknown-task" or "invalid"."""

    def __init__(self, detail: str, type: str, status: int, index: int | None = None) -> None:
        super().__init__(detail, type, status, index)
        self.detail, self.type, self.status = detail, type, status
        self._index = index

    def __str__(self) -> str:
        return self.detail


def lacks_newer_fields(refusal: Refused) -> bool:
    """Whether it comes from a server of an earlier release."""
    return _UNKNOWN_FIELD.match(refusal.detail) is not None


def is_failure(error: BaseException) -> bool:
    """False where the work was only stopped: by cancellation, Ctrl-C, an exit or a graph's pause."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_failure, error.exceptions))
    if not isinstance(error, Exception) or isinstance(error, concurrent.futures.CancelledError):
        return False
    return _GRAPH_SIGNALS.isdisjoint((kind.__module__, kind.__name__) for kind in type(error).__mro__)


def describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = next(filter(is_failure, error.exceptions), error.exceptions[0])
    try:
        message = str(error)
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
