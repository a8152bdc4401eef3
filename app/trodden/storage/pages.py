"""Reading rows a page at a time, bounded by bytes as well as by count."""

from collections.abc import Iterable
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Row, Select, Text, func, select

PAGE_BYTES = 2 * 2**20

Item = TypeVar("Item")
AnyRow = Row[*tuple[Any, ...]]


class Rows(list[Item]):
    """A page may be short, so only `more` tells whether it is the last."""

    def __init__(self, rows: Iterable[Item] = (), more: bool = False) -> None:
        super().__init__(rows)
        self.more = more


def read_page(
    connection: Connection, query: Select[*tuple[Any, ...]], limit: int, *order: ColumnElement[Any]
) -> Rows[AnyRow]:
    """At most `limit` rows. The page ends with the row that brings its text to PAGE_BYTES."""
    columns = list(query.selected_columns)
    texts = [place for place, column in enumerate(columns) if isinstance(column.type, Text)]
    query = query.order_by(*order).limit(limit + 1)
    if connection.dialect.name == "postgresql":
        # SQLite reads a row when asked for it. Postgres sends them all, but knows sizes without reading.
        sizes = [func.coalesce(func.octet_length(columns[place]), 0) for place in texts]
        # This lags by two rows: one that passes the bound, and one that shows that there are more.
        before = func.sum(sum(sizes[1:], sizes[0])).over(order_by=order or None, rows=(None, -2))
        *kept, sent, number = (
            query.add_columns(func.coalesce(before, 0), func.row_number().over(order_by=order or None))
            .subquery()
            .c
        )
        query = select(*kept).where(sent < PAGE_BYTES).order_by(number)
    page: Rows[AnyRow] = Rows()
    size = 0
    with connection.execute(query) as rows:
        for row in rows:
            if len(page) == limit or size >= PAGE_BYTES:
                page.more = True
                break
            page.append(row)
            for place in texts:
                size += len(str(row[place] or "").encode())
    return page
