"""Names for the rows of an array that may not grow for ever."""

from collections.abc import Hashable
from typing import Generic, TypeVar

from trodden_learners.core.run import Path
from trodden_learners.core.saved import Saved

Key = TypeVar("Key", bound=Hashable)


class Slots(Saved, Generic[Key]):
    """Numbers keys from `first` up. When full, the key unused for longest gives up its number."""

    # A key is a name, a path or pair, or a path in a tuple of its own.
    stored = {"limit": int, "first": int, "numbers": dict[str | Path | tuple[Path], int]}

    def __init__(self, limit: int, first: int = 0) -> None:
        self.limit, self.first = limit, first
        self.numbers: dict[Key, int] = {}

    @property
    def end(self) -> int:
        return self.first + len(self.numbers)

    def use(self, key: Key, new: list[int]) -> int:
        """The key's number, which is added to `new` if it was not the key's before."""
        numbers = self.numbers
        number = numbers.pop(key, None)
        if number is None:
            number = self.end if len(numbers) < self.limit else numbers.pop(next(iter(numbers)))
            new.append(number)
        numbers[key] = number
        return number
