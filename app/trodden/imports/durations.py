"""How long a run or a step took, from columns of its start and its end."""

from datetime import datetime

from trodden.domain.fields import Json
from trodden.imports.cells import MISSING
from trodden.imports.columns import ColumnLayout
from trodden.imports.dates import Dates
from trodden.imports.grids import Grid
from trodden.imports.options import Options
from trodden.imports.rows import Unreadable


def milliseconds(start: str, end: str) -> float:
    return round((datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds() * 1000, 3)


class Durations:
    """Columns that only their headers chose spoil no row, since files were imported without them."""

    def __init__(self, grid: Grid, layout: ColumnLayout, options: Options, notes: list[str]) -> None:
        self._layout, self._notes = layout, notes
        self._columns = [layout.fields[field] for field in ("start", "end") if field in layout.fields]
        self._dates = Dates(options, lambda: grid.column(*self._columns))
        self._noted = False

    def read(self, cells: list[str]) -> Json:
        """`start` and `end`, or nothing. Raises ValueError with the cause."""
        texts = [cells[at] for at in self._columns]
        if len(texts) < 2 or any(not text or text.lower() in MISSING for text in texts):
            return {}
        try:
            start, end = map(self._time, self._columns, texts)
            if milliseconds(start, end) < 0:
                raise ValueError(f"{self._layout.header[self._columns[1]]}: {texts[1]!r} is before the start")
        except (ValueError, Unreadable) as cause:
            if not self._layout.given.isdisjoint(("start", "end")):
                raise
            if isinstance(cause, Unreadable):
                self._columns = []
            if not self._noted:
                self._notes.append(f"Some rows' start and end give no duration: {str(cause).rstrip('.')}.")
            self._noted = True
            return {}
        return {"start": start, "end": end}

    def _time(self, at: int, text: str) -> str:
        try:
            return self._dates.read(text)
        except ValueError as cause:
            raise ValueError(f"{self._layout.header[at]}: {text[:60]!r} {cause}") from None
