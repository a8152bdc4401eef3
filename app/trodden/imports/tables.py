"""Tables: each row's cells become the API's fields."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from trodden.domain.fields import Json
from trodden.imports.cells import MISSING, read_flag, read_json_cell, read_path, unguarded
from trodden.imports.columns import CONTEXT, ColumnLayout
from trodden.imports.dates import Dates
from trodden.imports.durations import Durations, milliseconds
from trodden.imports.grids import Cells, Grid
from trodden.imports.numbers import Numbers
from trodden.imports.options import FileReport, Options
from trodden.imports.rows import BadRow, Row, Unreadable
from trodden.imports.statuses import Statuses

_VERDICTS = ("success", "step_success")
_FLAGS = ("expert", "cancelled", "gave_up", "narrowed")
_NUMBERS = ("reward", "cost", "latency_ms", "latency_s", "probability")
_PATHS = ("path", "done", "recommended", "blocked")
_BOOLEANS = {"true": True, "false": False}
_STRAY_BYTE = re.compile("[\ud800-\udcff]")
_POSITION = re.compile(r"#?(\d{1,4})(?:[.,]0)?")
_OTHER_SEPARATOR = re.compile("[,;|]")


class RowReader:
    def __init__(self, grid: Grid, layout: ColumnLayout, options: Options, notes: list[str]) -> None:
        self.grid, self.layout, self._options = grid, layout, options
        fields = layout.fields
        if not grid.delimiter:
            options = replace(options, decimal=options.decimal or "point")
        numeric = [at for field, at in fields.items() if field in _NUMBERS]
        self._numbers = Numbers(options, grid.delimiter, lambda: grid.column(*numeric))
        self._dates = Dates(options, lambda: grid.column(fields["at"]))
        self.statuses, self._durations = Statuses(options.statuses), Durations(grid, layout, options, notes)
        self._readers = [
            (field, at, self._reader(field)) for field, at in fields.items() if field not in ("start", "end")
        ]

    def _reader(self, field: str) -> Callable[[str], Any]:
        if field in _PATHS:
            return lambda text: read_path(text, self._options.path_separator)
        if field.startswith(CONTEXT):
            return lru_cache(4096)(self._context_value)
        if field == "text":
            return str
        kinds: list[tuple[tuple[str, ...], Callable[[str], Any]]] = [
            (_VERDICTS, lru_cache(256)(self.statuses.read)),
            (_FLAGS, read_flag),
            (_NUMBERS, self._numbers.read),
            (("at",), self._dates.read),
            (("steps", "context", "tried", "embedding", "text_features", "baseline_trial"), read_json_cell),
        ]
        for fields, read in kinds:
            if field in fields:
                return lambda text: None if text.lower() in MISSING else read(text)
        return partial(unicodedata.normalize, "NFC")

    def _context_value(self, text: str) -> str | float | bool:
        flag = _BOOLEANS.get(text.lower())
        return self._numbers.read_if_number(text) if flag is None else flag

    def read(self, row: Cells) -> Row | BadRow:
        """A `success` or a `step_success` is still a `Status`."""
        if row.fault:
            return BadRow(row.place, row.fault)
        fields: Json = {}
        context: Json = {}
        cells, clock = row.cells, self.layout.clock
        for field, at, read in self._readers:
            if not (text := cells[at]):
                continue
            if field == "at" and clock is not None:
                text = f"{text} {cells[clock]}".strip()
            try:
                if not text.isascii() and _STRAY_BYTE.search(text):
                    raise ValueError("is not in the file's encoding. Mend it, or give --encoding")
                value = read(unguarded(text))
            except ValueError as cause:
                return BadRow(row.place, f"{self.layout.header[at]}: {text[:60]!r} {cause}")
            except Unreadable as doubt:
                raise Unreadable(f"{row.place}: {doubt}") from None
            if field.startswith(CONTEXT):
                context[field.removeprefix(CONTEXT)] = value
            elif value is not None:
                fields[field] = value
        try:
            fields |= self._durations.read(cells)
        except ValueError as cause:
            return BadRow(row.place, str(cause))
        except Unreadable as doubt:
            raise Unreadable(f"{row.place}: {doubt}") from None
        if "latency_s" in fields:
            fields.setdefault("latency_ms", round(fields.pop("latency_s") * 1000, 6))
        if context and isinstance(whole := fields.get("context", {}), dict):
            fields["context"] = whole | context
        return Row(row.place, fields, self.layout.unkeyed)


def settle_verdict(fields: Json) -> str | None:
    """Turns its status into `success` or `cancelled`, or returns why the run is left out."""
    match status := fields.pop("success", None):
        case "success" | "failure":
            fields["success"] = status == "success"
        case "cancelled":
            fields["cancelled"] = True
        case _:
            return str(status) if status else None
    return None


def note_left_out(what: str, counts: Counter[str], report: FileReport) -> None:
    report.notes += [f"{what} left out as {why}: {count:,}." for why, count in sorted(counts.items())]


def read_runs(table: RowReader, options: Options, report: FileReport) -> Iterator[Row | BadRow]:
    """One run to a row."""
    split, unsplit = False, None
    left_out: Counter[str] = Counter()
    for cells in table.grid.rows():
        row = table.read(cells)
        if isinstance(row, Row):
            fields = row.fields
            if why := settle_verdict(fields):
                left_out[why] += 1
                continue
            if "end" in fields:
                taken = milliseconds(fields.pop("start"), fields.pop("end"))
                if "latency_ms" not in fields:
                    fields["latency_ms"] = taken
                    row = row._replace(unkeyed=(*row.unkeyed, "latency_ms"))
            if not ("path" in fields or "steps" in fields or "decision_id" in fields):
                fields["path"] = []
            path = fields.get("path")
            if isinstance(path, list):
                split = split or len(path) > 1
                if not (split or unsplit) and path:
                    unsplit = _OTHER_SEPARATOR.search(str(path[0]))
            failed = fields.get("failed_step")
            if failed is not None and not (isinstance(path, list) and failed in path):
                if position := _POSITION.fullmatch(failed):
                    fields["failed_step"] = int(position[1])
                elif failed.lower() in MISSING:
                    del fields["failed_step"]
        yield row
    note_left_out("Runs", left_out, report)
    if unsplit and not split and not options.path_separator:
        report.notes.append(
            f"No path has a '>', so {unsplit.string[:60]!r} is one step. "
            f"If it is more, give --path-separator {unsplit[0]!r}."
        )
