"""Reading any file that `trodden import` takes. Its content tells its format, never its name."""

import re
import zlib
from collections.abc import Callable, Iterator
from gzip import BadGzipFile
from itertools import chain
from typing import IO

import orjson

from trodden.imports.columns import ColumnMatcher, NoTable, listed
from trodden.imports.event_logs import EventLog
from trodden.imports.grids import DELIMITERS, Grid, grid_of_objects, grid_of_text
from trodden.imports.json_files import ASIDES, ENVELOPES, LISTS, read_json, read_json_lines
from trodden.imports.options import FileFormat, FileReport, Options
from trodden.imports.other_formats import refuse_json, refuse_text
from trodden.imports.rows import BadRow, Row, Unreadable
from trodden.imports.tables import RowReader, read_runs
from trodden.imports.text import CHUNK, TextFile
from trodden.imports.trace_files import TRACE_KEYS, read_traces
from trodden.imports.xes import read_xes

_JSON_START = re.compile(r"\{|\[\s*(?:[{\]]|$)")
_XES_START = re.compile(
    r"(?:<!--.*?-->\s*|<[?!][^>]*>\s*)*+<log[\s>](?!.*<(?:object-types|events)>)", re.DOTALL
)
_NOT_A_RUN = TRACE_KEYS.union(LISTS, ENVELOPES)
_DELIMITED = {",": "CSV", ";": "CSV with semicolons", "\t": "TSV", "|": "CSV with bars", "": "JSON"}


def read_file(file: IO[bytes], options: Options, report: FileReport) -> Iterator[Row | BadRow]:
    """The file must be able to seek. Raises `Unreadable`, perhaps after some rows."""
    try:
        text = TextFile(file, options.encoding, report.notes)
        with text.open() as source:
            head = source.read(CHUNK).lstrip("\ufeff \t\n")
        kind = options.format or _format_of(head)
        if kind in ("csv", "tsv"):
            grid = grid_of_text(text, ColumnMatcher(options), "\t" if kind == "tsv" else DELIMITERS)
            yield from _read_grid(grid, options, report)
        elif kind == "xes":
            yield from _read_grid(grid_of_objects(lambda: read_xes(text)), options, report, "XES")
        else:
            report.kind = "JSON Lines" if kind == "jsonl" else "JSON"
            read = read_json_lines if kind == "jsonl" else read_json
            yield from _read_objects(lambda: read(text), options, report)
    except NoTable:
        if kind != "xes":
            refuse_text(head)
        raise
    except (EOFError, zlib.error, BadGzipFile):
        raise Unreadable("its gzip is damaged or cut short. Copy or pack it again.") from None
    except UnicodeError as error:
        raise Unreadable(f"it is damaged, or in another encoding than it seems: {error}.") from None


def _format_of(head: str) -> FileFormat:
    if _XES_START.match(head):
        return "xes"
    lines = [line.rstrip() for line in head.split("\n", 20)[:20] if line.strip()]
    if not lines or _is_run(lines[0]):
        return "jsonl"
    # One bad line at the top does not make JSON Lines something else.
    if not lines[0].endswith(("[", "{", ",")) and any(map(_is_run, lines[1:])):
        return "jsonl"
    first = next((line for line in lines if not line.startswith(ASIDES)), "")
    return "json" if _JSON_START.match(first) else "csv"


def _is_run(line: str) -> bool:
    try:
        fields = orjson.loads(line) if line.startswith("{") else None
    except ValueError:
        return False
    return fields is not None and ("path" in fields or "task" in fields or _NOT_A_RUN.isdisjoint(fields))


def _read_objects(
    objects: Callable[[], Iterator[Row | BadRow]], options: Options, report: FileReport
) -> Iterator[Row | BadRow]:
    rest = objects()
    if (first := next(rest, None)) is None:
        report.notes.append("It is empty, so it holds no agent run.")
        return
    keys = first.fields.keys() if isinstance(first, Row) else {}.keys()
    if not options.columns and keys.isdisjoint(("path", "activity", "decision_id")):
        refuse_json(keys)
    if not TRACE_KEYS.isdisjoint(keys) and "path" not in keys:
        report.kind, report.source = "traces", "spans"
        yield from read_traces(chain([first], rest), options, report)
    elif options.describes_a_table or _is_flat(first, report):
        yield from _read_grid(grid_of_objects(objects), options, report)
    else:
        yield from chain([first], rest)


def _is_flat(first: Row | BadRow, report: FileReport) -> bool:
    """Whether it is a table written as JSON. JSON Lines is held to the API's spelling unless told."""
    fields = first.fields if isinstance(first, Row) and report.kind == "JSON" else {}
    return "activity" in fields or isinstance(fields.get("path"), str)


def _read_grid(grid: Grid, options: Options, report: FileReport, kind: str = "") -> Iterator[Row | BadRow]:
    layout = ColumnMatcher(options).layout(grid.header, grid.column)
    fields, columns = layout.fields, listed(grid.header)
    report.kind = (
        kind or f"{_DELIMITED[grid.delimiter]}, one {'step' if layout.is_event_log else 'run'} to a row"
    )
    report.columns = {field: grid.header[at] for field, at in fields.items()}
    if options.task is None and "task" not in fields and "decision_id" not in fields:
        raise Unreadable(f"no column is named task. Give --task NAME, or --column task=HEADER. {columns}")
    if unused := layout.unused():
        names = ", ".join(repr(name[:60]) for name in unused[:40])
        report.notes.append(f"Columns left out: {names}. --column and --context take them in.")
    if next(grid.rows(), None) is None:
        report.notes.append("It has no rows under its header.")
    table = RowReader(grid, layout, options, report.notes)
    if layout.is_event_log:
        report.source = "events"
        yield from EventLog(table, options, report).read()
    elif options.judges_cases:
        raise Unreadable("it has one run to a row, and the --success-if options are for event logs.")
    elif "success" not in fields and "cancelled" not in fields:
        raise Unreadable(f"no column is named success. Name one with --column success=HEADER. {columns}")
    else:
        yield from read_runs(table, options, report)
