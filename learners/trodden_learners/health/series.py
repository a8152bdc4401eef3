"""The latest results of one path or step."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any

# More than the longest stretch that is tested, so that a retraction seldom leaves it short.
KEPT, DROPPED_AT_ONCE = 256, 64


class Series:
    """In order of time, and then of the run's number in the task's history."""

    __slots__ = ("numbers", "results", "times")

    def __init__(self, times: Sequence[float] = (), numbers: Sequence[int] = (), results: Sequence[int] = ()):
        self.times, self.numbers, self.results = array("d", times), array("q", numbers), bytearray(results)

    def add(self, at: float, number: int, worked: bool) -> None:
        times = self.times
        if not times or (at >= times[-1] and number >= self.numbers[-1]):
            position = len(times)
        else:
            position = self._after(at, number)
        times.insert(position, at)
        self.numbers.insert(position, number)
        self.results.insert(position, worked)
        if len(times) >= KEPT + DROPPED_AT_ONCE:
            self._delete(0, DROPPED_AT_ONCE)

    def remove(self, at: float, number: int) -> None:
        position = self._after(at, number) - 1
        if position >= 0 and self.numbers[position] == number:
            self._delete(position, position + 1)

    def latest(self, most: int) -> tuple[int, int]:
        """Successes and runs."""
        results = self.results[-most:]
        return results.count(1), len(results)

    def is_clear(self, most: int) -> bool:
        """Whether the latest all worked."""
        return 0 not in self.results[-most:]

    @property
    def streak(self) -> int:
        """Failures since the last success."""
        return len(self.results) - 1 - self.results.rfind(1)

    def by_run(self, after: int = 0) -> "Series":
        """The last result of each run numbered above `after`. Calls in one run tend to fail together."""
        rows = zip(self.times, self.numbers, self.results, strict=True)
        return Series(*zip(*{row[1]: row for row in rows if row[1] > after}.values(), strict=True))

    def moment(self, position: int) -> tuple[float, int]:
        """For telling which of two results came first."""
        return self.times[position], self.numbers[position]

    def dump(self) -> list[Any]:
        return [self.times.tolist(), self.numbers.tolist(), list(self.results)]

    def _after(self, at: float, number: int) -> int:
        return bisect_right(self.numbers, number, bisect_left(self.times, at), bisect_right(self.times, at))

    def _delete(self, start: int, stop: int) -> None:
        del self.times[start:stop], self.numbers[start:stop], self.results[start:stop]
