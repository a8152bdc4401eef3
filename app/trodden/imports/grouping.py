"""Gathering the rows of a case, or the spans of a trace, from anywhere in a file of any size."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby


def grouped(pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[str, list[str]]]:
    """Each key with its values, both in the order that they first came."""
    # A database without a name lives in a temporary file, which goes when it is closed.
    with closing(sqlite3.connect("")) as scratch:
        try:
            scratch.execute("CREATE TABLE pairs (key TEXT, value TEXT)")
            scratch.executemany("INSERT INTO pairs VALUES (?, ?)", pairs)
            rows = scratch.execute(
                "SELECT key, value FROM pairs ORDER BY min(rowid) OVER (PARTITION BY key), rowid"
            )
            for key, group in groupby(rows, lambda row: row[0]):
                yield key, [value for _, value in group]
        except sqlite3.OperationalError as error:
            raise OSError(f"the temporary folder failed: {error}") from None
