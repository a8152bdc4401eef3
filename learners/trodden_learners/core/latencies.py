"""Latency as a distribution. It is a plain histogram, since DDSketch and its kin cannot take a value back."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import Self

# A bin is at most a 40th of its value wide, so there are about 150 to a power of ten. Their widths are round
# numbers, so that a round latency stays exact and never seems to pass a limit that it only meets.
_BINS_IN_A_VALUE = 40
_WIDTHS = [digit * 10**power for power in range(14) for digit in (1, 2, 5)]


class Latencies(dict[int, int]):
    """How many runs took each number of microseconds, to within 1.25%."""

    __slots__ = ()

    @classmethod
    def merged(cls, parts: Iterable["Latencies"]) -> Self:
        return cls(sum(map(Counter, parts), Counter[int]()))

    @property
    def runs(self) -> int:
        return sum(self.values())

    def add(self, seconds: float | None, sign: int) -> None:
        if seconds is None:
            return
        micros = seconds * 1e6
        width = _WIDTHS[max(bisect_right(_WIDTHS, micros / _BINS_IN_A_VALUE) - 1, 0)]
        middle = round(micros / width) * width
        if (runs := self.get(middle, 0) + sign) > 0:
            self[middle] = runs
        else:
            self.pop(middle, None)

    def percentile_ms(self, percent: int) -> float | None:
        """The least latency that so many runs in a hundred stay within."""
        ordered, runs = sorted(self), self.runs
        within = zip(ordered, accumulate(map(self.__getitem__, ordered)), strict=True)
        return next((micros / 1000 for micros, so_far in within if 100 * so_far >= percent * runs), None)
