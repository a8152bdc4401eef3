"""The objects of a JSON or JSON Lines file of any size, one at a time, each with its line.

ijson knows no lines, and gives up at a trailing comma, a NaN or a damaged byte, which spoil a row at most.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

import orjson

from trodden.imports.rows import BadRow, Row
from trodden.imports.text import CHUNK, TextFile

# An object with an array under one of these keys is only an envelope for it.
LISTS = ("resourceSpans", "batches", "data", "items", "outcomes", "runs")
# Tempo's and Jaeger's newer APIs put the envelope in another.
ENVELOPES = ("trace", "result")
MAX_ITEM = 256 * 2**20

# What may stand between objects, in a file that was edited or copied from a chat.
ASIDES = ("//", "#", "```")
_SPACE = re.compile(r"(?:[\s\ufeff]+|(?://|#).*\n|```\w*)*+")
_DECODER = json.JSONDecoder()


class _Broken(Exception):
    pass


class _Scanner:
    def __init__(self, source: TextIO) -> None:
        self._source, self._text, self._at = source, "", 0
        self._line, self._counted_to = 1, 0

    @property
    def line(self) -> int:
        self._line += self._text.count("\n", self._counted_to, self._at)
        self._counted_to = self._at
        return self._line

    def _more(self) -> bool:
        # Doubling keeps the repeated parsing of one large item linear.
        more = self._source.read(max(CHUNK, len(self._text) - self._at))
        if more:
            self._line = self.line
            self._text, self._at, self._counted_to = self._text[self._at :] + more, 0, 0
        return bool(more)

    def peek(self) -> str:
        """The next character that is not space; empty at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._more():
                return self._text[self._at : self._at + 1]

    def take(self, expected: str) -> str:
        if not (found := self.peek()) or found not in expected:
            wanted = " or ".join(map(repr, expected))
            raise _Broken(f"expected {wanted}" if found else "the file ends too soon")
        self._at += 1
        return found

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut_short = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if len(self._text) - self._at > MAX_ITEM:
                    raise _Broken(f"one item is larger than {MAX_ITEM // 2**20} MiB") from None
                if not (cut_short and self._more()):
                    self._at = error.pos
                    raise _Broken(error.msg.removesuffix(" at").lower()) from None
            except (RecursionError, ValueError):
                raise _Broken("it is nested too deeply, or a number is too long") from None
            else:
                # A number may go on in the next chunk.
                if end < len(self._text) - 2 or not self._more():
                    self._at = end
                    return value

    def members(self, brackets: str) -> Iterator[None]:
        """Stops before each member of an array or object, for the caller to read it."""
        self.take(brackets[0])
        # A comma after the last member is let pass.
        while self.peek() != brackets[1]:
            yield
            if self.take("," + brackets[1]) != ",":
                return
        self.take(brackets[1])


def read_json_lines(file: TextFile) -> Iterator[Row | BadRow]:
    with file.open() as lines:
        for number, line in enumerate(lines, 1):
            if (text := line.lstrip("\ufeff").strip()) and not text.startswith(ASIDES):
                try:
                    yield _row(f"line {number}", orjson.loads(text))
                except orjson.JSONDecodeError as error:
                    yield BadRow(f"line {number}", f"not valid JSON: {error.msg}, at column {error.colno}")


def read_json(file: TextFile) -> Iterator[Row | BadRow]:
    """Takes an array, an envelope round one, or any number of those and of objects in turn."""
    with file.open() as source:
        scanner = _Scanner(source)
        try:
            while first := scanner.peek():
                yield from _array(scanner) if first == "[" else _object(scanner, ENVELOPES)
        except _Broken as cause:
            yield BadRow(f"line {scanner.line}", f"not valid JSON: {cause}. Nothing after this was read.")


def _array(scanner: _Scanner) -> Iterator[Row | BadRow]:
    for number, _ in enumerate(scanner.members("[]"), 1):
        yield _row(f"line {scanner.line}, item {number}", scanner.value())


def _row(place: str, item: Any) -> Row | BadRow:
    return Row(place, item) if isinstance(item, dict) else BadRow(place, "not a JSON object")


def _object(scanner: _Scanner, envelopes: tuple[str, ...]) -> Iterator[Row | BadRow]:
    place, is_envelope = f"line {scanner.line}", False
    fields: dict[str, Any] = {}
    for _ in scanner.members("{}"):
        if scanner.peek() != '"':
            raise _Broken("expected a key in double quotes")
        key = scanner.value()
        scanner.take(":")
        is_run = "path" in fields or "task" in fields
        if key in LISTS and scanner.peek() == "[" and not is_run:
            is_envelope = True
            yield from _array(scanner)
        elif key in envelopes and scanner.peek() == "{" and not fields:
            is_envelope = True
            yield from _object(scanner, ())
        else:
            fields[key] = scanner.value()
    if not is_envelope:
        yield Row(place, fields)
