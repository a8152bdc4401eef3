"""JSON Lines: one object to a line."""

import codecs
import io
from collections.abc import Iterator
from typing import BinaryIO

import orjson

from trodden.transfer.rows import BadRow, Row


def read_json_lines(file: BinaryIO) -> Iterator[Row | BadRow]:
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    # A redirect in Windows PowerShell saves an export as UTF-16.
    utf16 = buffered.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    lines = io.TextIOWrapper(buffered, "utf-16" if utf16 else "utf-8", errors="surrogateescape")
    for number, line in enumerate(lines, 1):
        if text := line.lstrip("\ufeff").strip():
            try:
                fields = orjson.loads(text)
            except orjson.JSONDecodeError as error:
                yield BadRow(f"line {number}", f"not valid JSON: {error.msg}, at column {error.colno}")
                continue
            is_object = isinstance(fields, dict)
            yield (
                Row(f"line {number}", fields) if is_object else BadRow(f"line {number}", "not a JSON object")
            )
