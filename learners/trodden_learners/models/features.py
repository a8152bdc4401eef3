"""Contexts as numbers. A number counts by its rank, so its scale and its outliers do not matter."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from trodden_learners.core.run import Context, Floats

MAX_NUMBERS, MAX_CATEGORIES, KNOTS = 512, 512, 64
# Begins the keys that a learner adds to a context. Callers' keys are printable, so none can clash.
OWN = "\0"


class Feature(NamedTuple):
    key: str
    # The value that it marks, or None for a number.
    category: str | bool | None = None
    knots: tuple[float, ...] = ()
    # Whether it tells a number's extremes from its middle, rather than high from low.
    curved: bool = False

    def of(self, context: Context) -> float:
        """From −1 to 1, and 0 where the key is absent."""
        value = context.get(self.key)
        if value is None or isinstance(value, str | bool):
            return float(value is not None and value == self.category)
        if not self.knots:
            return 0.0
        rank = (bisect_left(self.knots, value) + bisect_right(self.knots, value)) / len(self.knots) - 1
        return abs(rank) - 0.5 if self.curved else rank

    @property
    def label(self) -> str:
        key = f"({self.key[1:]})" if self.key.startswith(OWN) else self.key
        if self.category is not None:
            return f"{key} = {self.category}"[:200]
        return f"{key} is {'extreme' if self.curved else 'high'}"


def columns(contexts: Sequence[Context]) -> Iterator[tuple[Feature, Floats]]:
    """Each feature that varies among these contexts, with its values; the commonest first."""
    numbers: dict[str, tuple[list[int], list[float]]] = {}
    categories: dict[tuple[str, str | bool], list[int]] = {}
    for row, context in enumerate(contexts):
        for key, value in context.items():
            if isinstance(value, (str, bool)):
                categories.setdefault((key, value), []).append(row)
            else:
                rows, values = numbers.get(key) or numbers.setdefault(key, ([], []))
                rows.append(row)
                values.append(value)
    # Ties go by name, since the order of a context's keys does not survive storage.
    for key in heapq.nsmallest(MAX_NUMBERS, numbers, key=lambda key: (-len(numbers[key][0]), key)):
        rows, given = numbers[key][0], np.array(numbers[key][1], dtype=np.float64)
        knots = np.sort(given)[np.linspace(0, len(rows) - 1, min(len(rows), KNOTS)).round().astype(int)]
        ranks = (knots.searchsorted(given, "left") + knots.searchsorted(given, "right")) / len(knots) - 1
        for curved in (False, True)[: len(set(knots.tolist())) - 1]:
            column = np.zeros(len(contexts))
            column[rows] = abs(ranks) - 0.5 if curved else ranks
            yield Feature(key, None, tuple(knots.tolist()), curved), column
    sizes = {pair: len(rows) for pair, rows in categories.items() if len(rows) < len(contexts)}
    for pair in heapq.nsmallest(
        MAX_CATEGORIES, sizes, key=lambda pair: (-sizes[pair], pair[0], str(pair[1]))
    ):
        column = np.zeros(len(contexts))
        column[categories[pair]] = 1.0
        yield Feature(*pair), column


def most_telling(
    contexts: Sequence[Context], relevance: Callable[[Floats], float], limit: int
) -> tuple[list[Feature], Floats, Floats]:
    """The most relevant features, their values (a row for each context) and their relevance."""
    scored = ((relevance(column), feature, column) for feature, column in columns(contexts))
    kept = heapq.nlargest(limit, scored, key=lambda entry: entry[0])
    values = np.array([column for *_, column in kept]).reshape(len(kept), len(contexts)).T
    return [feature for _, feature, _ in kept], values, np.array([score for score, *_ in kept])
