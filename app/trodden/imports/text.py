"""A file's bytes as text: unpacked, and in whichever encoding it was saved."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TextIO

from trodden.imports.rows import Unreadable

CHUNK = 2**20
# UTF-32's begin with UTF-16's, so they come first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"PAR1": "Parquet. Write it as CSV or JSON Lines",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it, or use gzip",
    b"\xfd7zXZ": "packed with xz. Unpack it, or use gzip",
    b"BZh9": "packed with bzip2. Unpack it, or use gzip",
}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_WHOLE_CHARACTER = re.compile("[^\x00-\x7f\udc80-\udcff]")
# Western text has no long runs of accents, no bytes that Windows-1252 lacks, and no symbols inside words.
_NOT_WESTERN = re.compile(
    rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]|[A-Za-z][\x82-\x84\x86-\x89\x8b\x98\xa1-\xa9\xb3\xb9][A-Za-z]"
)


class Text:
    """It can be read any number of times, even at once, so a doubt in one row can be settled by the rest."""

    def __init__(self, file: IO[bytes], encoding: str | None, notes: list[str]) -> None:
        self._file = file
        file.seek(0)
        self._packed = file.read(2) == b"\x1f\x8b"
        head = self._bytes().read(4096)
        for magic, what in _NOT_TEXT.items():
            if head.startswith(magic):
                raise Unreadable(f"it is {what}.")
        marked = next((name for mark, name in _MARKS if head.startswith(mark)), None)
        self.encoding = marked or (_known(encoding) if encoding else self._guess(head, notes))

    def _bytes(self) -> IO[bytes]:
        own = io.BufferedReader(_Cursor(self._file), 2**16)
        return gzip.GzipFile(fileobj=own) if self._packed else own  # type: ignore[return-value]

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """A byte that the encoding lacks becomes a lone surrogate, which spoils only its own row."""
        with io.TextIOWrapper(self._bytes(), self.encoding, errors="surrogateescape") as lines:
            yield lines

    def _guess(self, head: bytes, notes: list[str]) -> str:
        even, odd = head[::2].count(0), head[1::2].count(0)
        if max(even, odd) > len(head) // 4 and min(even, odd) < len(head) // 16 + 1:
            return "utf-16-be" if even > odd else "utf-16-le"
        if even + odd > len(head) // 50:
            raise Unreadable("it is not text. Give CSV, TSV or JSON, or name its encoding with --encoding.")
        decoder, source = codecs.getincrementaldecoder("utf-8")("surrogateescape"), self._bytes()
        stray = whole = 0
        foreign = False
        while chunk := source.read(CHUNK):
            if not chunk.isascii():
                text = decoder.decode(chunk)
                stray += len(_STRAY_BYTE.findall(text))
                whole += len(_WHOLE_CHARACTER.findall(text))
                foreign = foreign or bool(_NOT_WESTERN.search(chunk))
        if not stray or whole >= stray:
            return "utf-8-sig"
        if foreign or whole:
            raise Unreadable(
                "it is not UTF-8, and does not look like Windows-1252. "
                "Name its encoding, as in --encoding cp1251, or save it as UTF-8."
            )
        notes.append("It is not UTF-8, so it was read as Windows-1252. --encoding names another.")
        return "cp1252"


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
