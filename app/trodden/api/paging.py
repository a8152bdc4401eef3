"""The one shape of every list."""

import base64
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Generic, TypeVar

import orjson
from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from trodden.domain import limits
from trodden.domain.errors import invalid
from trodden.domain.fields import Json
from trodden.storage.pages import Rows

Item = TypeVar("Item")
Mark = TypeVar("Mark", int, str)


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The `cursor` of the next page; null on the last.")


class Paging(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(100, ge=1, le=limits.PAGE)
    cursor: str | None = Field(None, max_length=2000)

    def mark(self, kind: type[Mark]) -> Mark | None:
        """Where the last page ended."""
        if not self.cursor:
            return None
        try:
            mark = orjson.loads(base64.urlsafe_b64decode(self.cursor + "=="))
        except ValueError:
            mark = None
        if type(mark) is not kind or not (0 <= mark < 2**62 if isinstance(mark, int) else "\0" not in mark):
            raise invalid("cursor", "pass the `next` of this list's previous page, unchanged")
        return mark

    def of_rows(
        self, rows: Rows[Item], mark: Callable[[Item], int | str], show: Callable[[Item], Any]
    ) -> Json:
        return {"items": [show(row) for row in rows], "next": _cursor(mark(rows[-1])) if rows.more else None}

    def of_all(self, everything: Sequence[Item], show: Callable[[Item], Any]) -> Json:
        start = self.mark(int) or 0
        end = start + self.limit
        return self.of_rows(Rows(everything[start:end], end < len(everything)), lambda _: end, show)


def _cursor(mark: int | str) -> str:
    return base64.urlsafe_b64encode(orjson.dumps(mark)).decode().rstrip("=")


PagingQuery = Annotated[Paging, Query()]
