"""Outcomes as CSV that a spreadsheet opens safely and `import` reads back."""

import codecs
import csv
import io
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any

import orjson

from trodden.domain.fields import Json
from trodden.domain.outcome import NEWER_FIELDS, OutcomeRecord
from trodden.imports.cells import guarded, path_cell

_FIRST = ("task", "id", "at", "path", "success", "failed_step", "reward", "cost", "latency_ms", "probability")
# Newer fields come last, so that each column keeps its place.
_OTHERS = [field for field in OutcomeRecord.model_fields if field not in (*_FIRST, *NEWER_FIELDS)]
COLUMNS = (*_FIRST, *_OTHERS, *(field for field in NEWER_FIELDS if field != "embedding"))


def records_in(chunks: Iterable[bytes]) -> Iterator[Json]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from map(orjson.loads, lines)


def write_csv(records: Iterable[Json], out: IO[bytes]) -> None:
    """Takes an export's records, and leaves out those of tasks and blocks."""
    plain = True
    with io.TextIOWrapper(tempfile.TemporaryFile(), "utf-8", newline="") as spool:
        writer = csv.writer(spool)
        writer.writerow(COLUMNS)
        for record in records:
            if "type" not in record:
                cells = [_cell(column, record.get(column), record["path"]) for column in COLUMNS]
                plain = plain and all(map(str.isascii, cells))
                writer.writerow(cells)
        spool.seek(0)
        # Excel garbles UTF-8 that has no mark, and many programs trip on one, so it comes only when needed.
        out.write(b"" if plain else codecs.BOM_UTF8)
        shutil.copyfileobj(spool.buffer, out)


def _cell(column: str, value: Any, path: list[str]) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return guarded(value)
    if isinstance(value, list) and column not in ("steps", "tried"):
        return guarded(path_cell(value))
    text = orjson.dumps(value).decode()
    # Where a step is named like a number, the bare number would mean that step.
    return f"#{text}" if column == "failed_step" and text in path else guarded(text)
