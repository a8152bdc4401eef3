"""JSON Lines: one object to a line."""

from collections.abc import Iterator

import orjson

from trodden.imports.rows import BadRow, Row
from trodden.imports.text import Text


def read_json_lines(file: Text) -> Iterator[Row | BadRow]:
    with file.open() as lines:
        for number, line in enumerate(lines, 1):
            if text := line.lstrip("\ufeff").strip():
                yield _row(f"line {number}", text)


def _row(place: str, text: str) -> Row | BadRow:
    try:
        fields = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        return BadRow(place, f"not valid JSON: {error.msg}, at column {error.colno}")
    return Row(place, fields) if isinstance(fields, dict) else BadRow(place, "not a JSON object")
