"""Numbered pages of a list that is already in memory, for the macro `ui.pager`."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from starlette.requests import Request

Row = TypeVar("Row")


class Sheet(NamedTuple, Generic[Row]):
    rows: Sequence[Row]
    number: int
    pages: int
    # How many rows come before these, and how many there are in all.
    start: int
    total: int

    def shown_as(self, show: Callable[[Row], Any]) -> "Sheet[Any]":
        return Sheet([show(row) for row in self.rows], self.number, self.pages, self.start, self.total)


def sheet_of(request: Request, rows: Sequence[Row], size: int = 25) -> Sheet[Row]:
    """A page that no longer exists gives the last one, since a list may shrink under an open page."""
    wanted, pages = request.query_params.get("page", "")[:9], max(-(-len(rows) // size), 1)
    number = min(max(int(wanted), 1), pages) if wanted.isdecimal() else 1
    start = (number - 1) * size
    return Sheet(rows[start : start + size], number, pages, start, len(rows))
