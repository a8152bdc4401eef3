"""Rows of cells under a header, from delimited text or from flat JSON objects."""

import csv
import json
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from trodden.domain import limits
from trodden.imports.columns import ColumnMatcher, plain
from trodden.imports.rows import BadRow, Row, Unreadable
from trodden.imports.text import TextFile

DELIMITERS = ",;\t|"
HEADER_WITHIN_LINES = 100
MAX_COLUMNS = 5000


class Cells(NamedTuple):
    place: str
    # One for each column, without space round it.
    cells: list[str]
    # Why it is a bad row. Its cells are then a best guess, which may still tell whose row it was.
    fault: str = ""


class Grid(NamedTuple):
    header: list[str]
    # Empty for JSON.
    delimiter: str
    rows: Callable[[], Iterator[Cells]]

    def column(self, *columns: int) -> Iterator[str]:
        """The cells that are not empty, of the rows that are sound."""
        for row in self.rows():
            if not row.fault:
                yield from (row.cells[at] for at in columns if row.cells[at])


def _noting(lines: Iterator[str], noted: list[str]) -> Iterator[str]:
    """The csv module does not give a row's text with its errors."""
    for line in lines:
        noted.append(line)
        yield line


def _trimmed(cells: list[str]) -> list[str]:
    return [cell.strip().strip("\ufeff\u200b\x1a") for cell in cells]


def grid_of_text(file: TextFile, matcher: ColumnMatcher, delimiters: str = DELIMITERS) -> Grid:
    csv.field_size_limit(limits.BODY_BYTES)
    with file.open() as source:
        head = [source.readline(2**20) for _ in range(HEADER_WITHIN_LINES)]
    # The first row with the most known headers; failing any, the first with the most cells.
    best, header, delimiter, above = (0, 0), [], "", 0
    for mark in delimiters:
        for number, line in enumerate(head):
            cells = _trimmed(next(csv.reader([line], delimiter=mark, skipinitialspace=True), []))
            known = matcher.score(cells)
            rank = (known, -number if known else sum(map(bool, cells)))
            if rank > best:
                best, header, delimiter, above = rank, cells, mark, number
    if not header:
        raise Unreadable("it has no header.")
    plains = [plain(name) for name in header]

    def rows() -> Iterator[Cells]:
        with file.open() as source:
            row_lines: list[str] = []
            lines = _noting(islice(source, above + 1, None), row_lines)
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
            while True:
                place = f"line {above + reader.line_num + 2}"
                row_lines.clear()
                try:
                    cells = _trimmed(next(reader))
                except StopIteration:
                    return
                except csv.Error:
                    last = above + reader.line_num + 1
                    fault = f"a quote is not closed where its cell ends (read to line {last})"
                    guessed = _trimmed(row_lines[0].split(delimiter))
                    yield _fitted(place, guessed, header)._replace(fault=fault)
                    continue
                if any(cells) and not _is_header(cells, plains) and not _is_comment(cells, header):
                    yield _fitted(place, cells, header)

    return Grid(header, delimiter, rows)


def _is_header(cells: list[str], plains: list[str]) -> bool:
    """In files joined end to end it comes again, perhaps in other letters."""
    return len(cells) == len(plains) and all(map(str.__eq__, map(plain, cells), plains))


def _is_comment(cells: list[str], header: list[str]) -> bool:
    """An id such as #12 begins no comment, and a comment may hold the delimiter."""
    if cells[0][:1] != "#":
        # The end of a Markdown block.
        return cells[0] == "```" and not any(cells[1:])
    return not any(cells[1:]) or (
        cells[0][:2] == "# " and cells[0][2:3].isalpha() and len(cells) < len(header)
    )


def _fitted(place: str, cells: list[str], header: list[str]) -> Cells:
    if len(cells) != len(header):
        if any(cells[len(header) :]):
            mend = "Put quotes round a cell that holds the delimiter."
            return Cells(place, cells, f"it has {len(cells)} cells, and the header {len(header)}. {mend}")
        cells = (cells + [""] * len(header))[: len(header)]
    return Cells(place, cells)


def grid_of_objects(objects: Callable[[], Iterator[Row | BadRow]]) -> Grid:
    keys: dict[str, None] = {}
    for row in objects():
        if isinstance(row, Row):
            keys.update(dict.fromkeys(row.fields))
            if len(keys) > MAX_COLUMNS:
                raise Unreadable(f"its objects have over {MAX_COLUMNS:,} different keys.")

    def rows() -> Iterator[Cells]:
        for row in objects():
            if isinstance(row, BadRow):
                yield Cells(row.place, [""] * len(keys), row.cause)
            else:
                yield Cells(row.place, [_cell(row.fields.get(key)) for key in keys])

    return Grid(list(keys), "", rows)


def _cell(value: Any) -> str:
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)
