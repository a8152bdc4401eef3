"""Results that are kept until what they follow from changes."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Result = TypeVar("Result")
_MISSING: Any = object()


class Memo(dict[Hashable, Any]):
    """Emptied when full. It is cleared after every run and read by every answer, where an LRU cache's
    bookkeeping would cost more than it saves."""

    def __init__(self, limit: int) -> None:
        self._limit = limit

    def __call__(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        result: Result = self.get(key, _MISSING)
        if result is _MISSING:
            result = compute()
            if len(self) >= self._limit:
                self.clear()
            self[key] = result
        return result
