"""Results that are kept until what they follow from changes."""

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar, cast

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


class cached_property(Generic[Result]):
    """That of Python 3.11 has one lock for all instances, so one task's work would hold up every other's."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, _: type | None = None) -> Result:
        if instance is None:
            return cast(Result, self)
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
