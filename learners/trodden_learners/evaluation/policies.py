"""Ways of choosing paths, each played over a log to give its chance of what was really chosen."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trodden_learners.core.run import Floats, Path
from trodden_learners.core.space import PathSpace, listed
from trodden_learners.evaluation.logbook import Logbook


class Play(NamedTuple):
    # The rows that it is scored on, and its chance in each of the path that was taken.
    rows: NDArray[np.intp]
    chances: Floats
    # For `OutcomeModel.predict`.
    exposure: Floats


def _exposure(book: Logbook, rows: NDArray[np.intp], shares: Floats) -> Floats:
    return np.outer(shares, book.features[rows].sum(axis=0) / max(len(rows), 1))


def fixed_path(book: Logbook, modelled: int, path: Path) -> Play:
    """A locked period tells of the locked path, and of no other."""
    taken = book.taken == book.numbers.get(path, -1)
    rows = np.flatnonzero(~book.locked | taken)
    shares = np.zeros(modelled + 1)
    shares[min(book.numbers.get(path, modelled), modelled)] = 1
    return Play(rows, taken[rows].astype(np.float64), _exposure(book, rows, shares))


def uniform(book: Logbook, modelled: int, declared: PathSpace | None) -> Play:
    """Any declared path with the same chance; with no declaration, any path that has a row."""
    space = declared or listed(book.numbers)
    each = np.array([(path in space) / space.size for path in book.numbers], dtype=np.float64)
    rows = np.flatnonzero(~book.locked)
    shares = np.append(each[:modelled], max(1 - each[:modelled].sum(), 0.0))
    return Play(rows, each[book.taken[rows]], _exposure(book, rows, shares))
