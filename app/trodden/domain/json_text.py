"""Measuring and cutting JSON text without building it.

Once built, a value can take a thousand times its text, and a parser stops all other threads until it is done.
Text that is no JSON may be measured wrongly, but only past the place where a parser gives up.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from trodden.domain import limits
from trodden.domain.errors import Problem, invalid

CHUNK = 2**19
_QUOTE, _OPEN, _CLOSE, _COMMA, _COLON = range(1, 6)
_KIND_OF = dict(zip(b'"[{]},:', (_QUOTE, _OPEN, _OPEN, _CLOSE, _CLOSE, _COMMA, _COLON), strict=True))
_KINDS = bytes(_KIND_OF.get(byte, 0) for byte in range(256))
_HALF_A_PAIR = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


def _punctuation(text: bytes | bytearray) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """A chunk at a time: the places and kinds of the brackets, commas and colons outside strings."""
    escaped = in_string = False
    for start in range(0, len(text), CHUNK):
        chunk = b"_" * escaped + text[start + escaped : start + CHUNK]
        if b"\\" in chunk:
            chunk = chunk.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        escaped = chunk.endswith(b"\\")
        kinds = np.frombuffer(chunk.translate(_KINDS), np.uint8)
        if (places := np.flatnonzero(kinds != 0)).size:
            quotes = kinds[places] == _QUOTE
            quoted = np.logical_xor.accumulate(quotes) ^ in_string
            in_string, places = bool(quoted[-1]), places[~(quoted | quotes)]
            yield places + start, kinds[places]


def check_size(text: bytes, field: str = "body", structures: int = limits.JSON_STRUCTURES) -> bytes:
    """The text, unless it holds more than any request can use."""
    opened = commas = 0
    for _, kinds in _punctuation(text) if len(text) > structures else ():
        opened += int(np.count_nonzero((kinds == _OPEN) | (kinds == _COLON)))
        commas += int(np.count_nonzero(kinds == _COMMA))
        if opened > structures:
            raise invalid(field, f"it has too many arrays, objects and fields; the limit is {structures:,}")
        if commas >= limits.JSON_VALUES:
            raise invalid(field, f"it has too many values; the limit is {limits.JSON_VALUES:,}")
    return text


def loads(text: str, field: str) -> Any:
    return orjson.loads(check_size(text.encode(), field))


def loads_mended(text: bytes) -> Any:
    """For text from a sender that cuts strings to a length, even in the middle of a character."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        whole = _HALF_A_PAIR.sub(lambda found: found[1] or rb"\ufffd", text)
        return orjson.loads(whole.decode(errors="replace"))


def split(
    text: bytes | bytearray, level: int, most: int, too_many: Problem
) -> tuple[bytes, list[memoryview]]:
    """An outline of at most `most` values, and the arrays and objects that lie within `level` others.

    In the outline, the nth of these is `[n]` or `{"": n}`. One that is never closed is left out.
    """
    depth, values, edges = 0, 0, []
    for places, kinds in _punctuation(text):
        opens, closes = kinds == _OPEN, kinds == _CLOSE
        change = opens.astype(np.int32) - closes
        # A bracket counts as lying outside what it opens or closes.
        depths = np.cumsum(change) + depth - opens
        depth += int(change.sum())
        values += int(np.count_nonzero((opens & (depths < level)) | ((kinds == _COMMA) & (depths <= level))))
        edges += places[(opens | closes) & (depths == level)].tolist()
        if values > most or len(edges) > 2 * most:
            raise too_many
    outline, parts, after = bytearray(), list[memoryview](), 0
    for first, last in zip(edges[::2], edges[1::2], strict=False):
        outline += text[after:first] + (b'{"":%d}' if text.startswith(b"{", first) else b"[%d]") % len(parts)
        parts.append(memoryview(text)[first : (after := last + 1)])
    return bytes(outline) + text[after : edges[-1] if len(edges) % 2 else None], parts
