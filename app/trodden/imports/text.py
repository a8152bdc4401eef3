"""A file's bytes as text: unpacked, and in whichever encoding it was saved."""

import codecs
import gzip
import io
import json
import re
from itertools import islice
from math import inf
from typing import IO, TextIO

from charset_normalizer import from_bytes

from trodden.imports.other_formats import refuse_binary
from trodden.imports.rows import Unreadable

CHUNK = 2**20
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
SAMPLE_LINES = 10_000
# Western text has no long runs of accents, and no symbols inside words.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[A-Za-z][\x82-\x84\x86-\x89\x8b\x98\xa1-\xa9\xb3\xb9][A-Za-z]")


class TextFile:
    """It can be read any number of times, even at once, so a doubt in one row can be settled by the rest."""

    def __init__(self, file: IO[bytes], encoding: str | None, notes: list[str]) -> None:
        self._file = file
        file.seek(0)
        self._packed = file.read(2) == b"\x1f\x8b"
        head = self._bytes().read(4096)
        refuse_binary(head)
        if head.startswith(_BYTE_ORDER_MARKS):
            self.encoding: str = json.detect_encoding(head)
        else:
            self.encoding = _known(encoding) if encoding else self._guess(head, notes)

    def _guess(self, head: bytes, notes: list[str]) -> str:
        if wide := head.count(0) > len(head) // 50:
            # Up to a whole character.
            sample, promised = head[: head.rfind(0) // 2 * 2 + 2], ["utf_16_le", "utf_16_be"]
        else:
            source = self._bytes()
            telling = (line for line in iter(lambda: source.readline(4096), b"") if not line.isascii())
            sample, promised = b"".join(islice(telling, SAMPLE_LINES)), ["utf_8", "cp1252"]
        # The library's limit on oddness is off, since it refuses words such as "ação" and "élève".
        match = from_bytes(sample, cp_isolation=promised, threshold=inf, preemptive_behaviour=False).best()
        # It would take "naïve™" in UTF-8, or UTF-8 with one damaged byte, for Windows-1252.
        if not wide and not sample.decode(errors="ignore").isascii():
            return "utf-8-sig"
        if match is None or (match.encoding == "cp1252" and _NOT_WESTERN.search(sample)):
            raise Unreadable(
                "it is not text in UTF-8, UTF-16 or Windows-1252. "
                "Name its encoding, as in --encoding cp1251, or save it as UTF-8."
            )
        if match.encoding == "cp1252":
            notes.append("It is not UTF-8, so it was read as Windows-1252. --encoding names another.")
        return match.encoding

    def _bytes(self) -> IO[bytes]:
        own = io.BufferedReader(_Cursor(self._file), 2**16)
        return gzip.GzipFile(fileobj=own) if self._packed else own  # type: ignore[return-value]

    def open(self) -> TextIO:
        """A byte that the encoding lacks becomes a lone surrogate, which spoils only its own row."""
        return io.TextIOWrapper(self._bytes(), self.encoding, errors="surrogateescape")


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, UnicodeError):
        raise Unreadable(f"--encoding {encoding!r} is unknown. Give a name such as cp1251.") from None
    return encoding


class _Cursor(io.RawIOBase):
    """A position of its own in a shared file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._file.seek(self._position)
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
